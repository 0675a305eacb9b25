"""Whole fits that run without Python."""
