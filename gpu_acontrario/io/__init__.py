"""Files: reading and writing images and results."""
