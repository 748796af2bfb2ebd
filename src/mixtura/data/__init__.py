"""From what the user passes to checked blocks of numbers, and the sources that hold them."""
