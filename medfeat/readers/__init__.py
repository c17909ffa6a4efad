"""Readers turn a file or folder into a Video or a Volume."""
