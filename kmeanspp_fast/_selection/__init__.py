"""Judging clusterings, and choosing the number of clusters."""
