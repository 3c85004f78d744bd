"""Alignments of points: local density with boxes, and plain strips."""
