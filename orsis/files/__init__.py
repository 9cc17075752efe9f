"""Reading and writing files: images, labels, settings and spreadsheets."""
