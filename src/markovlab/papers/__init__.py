"""Every table, figure and claim of the two papers, with a verdict computed from our results."""
