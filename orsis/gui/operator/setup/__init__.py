"""The camera set-up dialog."""
