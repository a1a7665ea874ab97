"""The simulations of size, calibration and power."""
