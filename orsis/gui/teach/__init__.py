"""Teaching from any workspace: one object at a time in the teaching dialog, or many images at once."""
