"""Line segments: LSD, cut into tiles so that every stage is parallel."""
