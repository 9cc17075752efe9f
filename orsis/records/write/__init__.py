"""All that writes to the database."""
