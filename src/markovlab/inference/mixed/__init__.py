"""Mixed models: each individual has its own parameters, drawn around those of its group."""
