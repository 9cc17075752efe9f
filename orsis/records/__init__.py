"""Coils, defects, grading and reports."""
