"""Filters add channels to a bag."""
