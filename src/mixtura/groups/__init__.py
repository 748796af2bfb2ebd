"""The group finder's engine: from a table as it is to its groups, if it has any."""
