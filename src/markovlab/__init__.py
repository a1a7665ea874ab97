"""Likelihood inference in Markov models."""
