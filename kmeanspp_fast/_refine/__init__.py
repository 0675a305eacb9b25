"""Ways to improve centres."""
