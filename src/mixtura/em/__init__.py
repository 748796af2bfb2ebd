"""Expectation-maximisation: one pass, the climb, the search and its verdict."""
