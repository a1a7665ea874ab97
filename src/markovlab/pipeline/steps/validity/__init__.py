"""The default analyses, run on simulated animals whose truth is known."""
