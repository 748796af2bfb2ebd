"""Exact decision trees and stumps on sorted columns, as flat arrays."""
