"""ORSIS finds, outlines and names defects on steel strip."""
