"""The live service: cameras to inspection to records, alarms and the plant link."""
