"""From pixels to outlined objects."""
