"""Clusters of points, and the laws that erase or reproduce them."""
