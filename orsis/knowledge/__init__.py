"""What was taught, the file that holds it, and the fuzzy classifier."""
