"""The report of a run: findings are gathered, drawn as figures and tables, and set in a page."""
