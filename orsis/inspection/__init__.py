"""The pipeline: lines in, classified defects out."""
