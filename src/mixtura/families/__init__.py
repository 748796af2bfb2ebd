"""How K components score rows and learn from weighted rows."""
