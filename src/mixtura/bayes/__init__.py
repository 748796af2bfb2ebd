"""The engine of the classifiers by Bayes' rule: a family fitted to rows whose classes are known."""
