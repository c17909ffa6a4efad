"""From the scored candidates of a scan to outlined, ranked findings and their files."""
