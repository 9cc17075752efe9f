"""Image files as upright grey pictures."""
