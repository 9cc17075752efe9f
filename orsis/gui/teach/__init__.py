"""The teaching dialog."""
