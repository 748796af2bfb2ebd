"""The group finder: its settings, and what it says of the groups that its engine finds."""
