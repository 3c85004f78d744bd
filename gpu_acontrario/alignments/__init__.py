"""Meaningful alignments: straight runs of samples whose level lines follow them."""
