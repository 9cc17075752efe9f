"""From cameras to numbered, evenly spaced lines."""
