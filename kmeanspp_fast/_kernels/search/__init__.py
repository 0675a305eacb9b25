"""Finding each row's nearest centre."""
