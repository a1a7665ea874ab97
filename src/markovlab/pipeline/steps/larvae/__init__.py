"""The first paper's tables and figures on larvae."""
