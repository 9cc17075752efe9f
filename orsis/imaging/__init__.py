"""Array functions on images: reading, levelling, filtering and drawing."""
