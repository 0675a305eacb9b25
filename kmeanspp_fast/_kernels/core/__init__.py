"""Vectors, memory, threads and distances."""
