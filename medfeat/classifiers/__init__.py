"""Classifiers score vectors."""
