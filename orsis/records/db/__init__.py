"""The database: its address, schema and queries."""
