"""Figures and report pages, from results."""
