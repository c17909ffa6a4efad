"""Descriptors turn each window of a bag into a vector."""
