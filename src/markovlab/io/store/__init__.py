"""Saved results, and models as plain data."""
