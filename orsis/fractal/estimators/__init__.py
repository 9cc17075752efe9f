"""The estimators of dimension and lacunarity, one family a module."""
