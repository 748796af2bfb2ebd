"""Mixtures of distributions, of regressions and of experts."""
