"""Simulated experiments: the size and the power of a test."""
