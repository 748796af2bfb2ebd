"""The engine of Bayesian ridge: one pass over the rows, and one decomposition for every penalty."""
