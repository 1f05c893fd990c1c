"""Methods by training sizes by seeds: the grid, its runs, searches, significance tests and the report."""
