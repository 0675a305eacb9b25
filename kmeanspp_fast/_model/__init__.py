"""A fitted model: using it on new rows, and showing it."""
