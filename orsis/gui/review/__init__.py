"""The quality engineer's context: stored coils, their maps, grades and reports."""
