"""Figures, from results."""
