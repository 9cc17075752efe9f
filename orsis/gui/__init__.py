"""The desktop application: PySide6 views, and nothing else."""
