"""The group finder with a target, where a group is the rows that follow one regression."""
