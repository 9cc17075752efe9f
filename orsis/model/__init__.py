"""The frozen types and settings that the other packages share."""
