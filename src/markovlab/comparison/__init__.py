"""Likelihood-ratio tests between samples, their calibration, and studies of size and power."""
