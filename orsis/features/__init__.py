"""From an object to a named feature vector."""
