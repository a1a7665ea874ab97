"""The analyses that the command line and a study's steps both run."""
