"""The label files that annotation tools write."""
