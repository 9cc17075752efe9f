"""Synthetic steel strip with known truth: still pictures, and an endless source of lines."""
