"""Means over all pairs of rows."""
