"""What one camera has shown so far."""


class CameraHistory:
    """What one camera has shown so far. It outlasts the coil, and one stream at a time uses it."""
