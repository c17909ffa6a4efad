"""Samplers cut an image into bags of windows."""
