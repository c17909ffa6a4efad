"""A study: its cases, their tables and their files."""
