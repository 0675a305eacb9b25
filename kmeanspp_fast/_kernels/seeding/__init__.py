"""Drawing rows as centres."""
