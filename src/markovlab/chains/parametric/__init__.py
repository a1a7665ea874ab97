"""Chains whose transition probabilities are a function of a few parameters."""
