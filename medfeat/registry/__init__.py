"""Finds components by kind and name, importing each only when it is used."""
