"""The group finder without a target, where a group is a cloud of rows."""
