"""Results as people and programs read them: a terminal table, JSON, CSV files and a page."""
