"""The other side of each comparison, written as its best user would write it."""
