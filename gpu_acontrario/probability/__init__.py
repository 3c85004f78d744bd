"""Binomial tails and random numbers."""
