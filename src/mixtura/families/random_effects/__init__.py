"""Regressions in which each subject has its own intercept, and perhaps slopes: growth mixtures.

`subjects` reduces each subject's rows to a few, and integrates its effects out. `variances` steps
their covariance, `restricted` allows for few subjects, and `family` is what a mixture sees.
"""
