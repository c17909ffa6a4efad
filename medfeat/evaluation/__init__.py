"""Folds, metrics and the run folder."""
