"""Chains with a free probability for every transition."""
