"""Positions to steps: the clock and the geometry."""
