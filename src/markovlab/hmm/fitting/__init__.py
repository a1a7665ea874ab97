"""Starting values and the search for the global maximum."""
