"""Whole fits: seeding and refining, at each effort."""
