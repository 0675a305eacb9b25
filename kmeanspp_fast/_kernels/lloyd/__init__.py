"""Skipping work between Lloyd's steps."""
