"""Text files and workbooks, from bytes to named columns."""
