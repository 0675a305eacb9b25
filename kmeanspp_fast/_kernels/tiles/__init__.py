"""Scoring blocks of rows against blocks of centres, with error bounds."""
