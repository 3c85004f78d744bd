"""Modes of histograms, their laws, segmentation and grey-level quantisation."""
