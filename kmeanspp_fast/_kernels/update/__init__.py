"""Moving the centres."""
