"""Simulated studies, written as real files, for the demo, tests and benchmarks."""
