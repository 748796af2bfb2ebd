"""Bayesian ridge regression."""
