"""Timings beside the peers, on simulated data. See docs/benchmarks.md."""
