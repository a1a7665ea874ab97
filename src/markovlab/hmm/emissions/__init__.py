"""What each state emits: the streams, their parameters, and their densities on the data."""
