"""Reading rows from any storage."""
