"""Frame sources behind one small protocol: GenICam cameras, replayed images and the simulator."""
