"""Gaps in the inputs of a regression or a gate: the likelihood is integrated over them.

`inputs` models the inputs once, as jointly normal. A gap for which a normal distribution will not
do is split into a few weighted `completions`. What then remains `hidden` of a row's terms is
normal, and so is each linear predictor.
"""
