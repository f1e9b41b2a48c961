"""Cue scheduling and crash-safe recording."""
