"""Intervals, profiles and each individual's influence, for every kind of model."""
