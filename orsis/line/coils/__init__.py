"""From numbered lines to the findings and records of each coil."""
