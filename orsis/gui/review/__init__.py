"""The quality engineer's desk: stored coils, their maps, grades and reports."""
