"""Compiled loops over plain arrays. They check nothing: callers pass the shapes stated."""
