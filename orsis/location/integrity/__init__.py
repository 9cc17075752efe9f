"""Step 1, on every pixel and untaught: where the strip is, whether it was seen, and whether it is whole."""
