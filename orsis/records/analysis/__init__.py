"""What is worked out from stored coils: maps, repeats, trends and grades."""
