"""A knowledge base that is open: its file, its undo history and its crash journal."""
