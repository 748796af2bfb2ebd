"""Trees and their committees."""
