"""Classifiers by Bayes' rule."""
