"""Files that medfeat writes for its users."""
