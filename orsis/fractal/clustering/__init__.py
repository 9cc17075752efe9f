"""Fuzzy C-Means and Minimum Cluster Volume clustering, and the covers that they give."""
