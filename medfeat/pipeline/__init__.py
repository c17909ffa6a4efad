"""Pipelines, and the engine that runs them."""
