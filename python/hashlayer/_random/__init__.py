"""Random numbers by index: tables, and the weights that start from them."""
