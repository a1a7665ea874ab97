"""Parameters, restrictions, the optimiser and stationary laws, for every kind of model."""
