"""One small script per rule: read, call the library, write."""
