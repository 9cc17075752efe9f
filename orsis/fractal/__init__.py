"""Fractal dimension, lacunarity and fractal generators."""
