"""Hidden Markov models: families, recursions, the model and its fit."""
