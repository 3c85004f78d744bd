"""Vanishing points: where the lines of too many segments meet."""
