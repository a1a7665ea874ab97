"""The second paper's tables and figures."""
