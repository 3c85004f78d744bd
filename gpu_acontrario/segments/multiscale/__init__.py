"""Segments over a pyramid: each edge once, and whole."""
