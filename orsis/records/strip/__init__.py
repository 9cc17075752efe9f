"""The compressed picture of every metre of a coil."""
