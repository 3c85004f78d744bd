"""Groupings, which take detections as their objects."""
