"""Figures: results drawn into arrays, onto Matplotlib axes and in notebooks."""
