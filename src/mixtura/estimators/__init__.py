"""The scikit-learn fronts: validation, fitted attributes and summaries."""
