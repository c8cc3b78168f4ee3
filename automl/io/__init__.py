"""Files to cells, and tables to files."""
