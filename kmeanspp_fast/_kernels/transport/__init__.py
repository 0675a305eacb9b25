"""Assigning rows to clusters whose sizes are limited."""
