"""Validation, file output, formatting and other helpers that all packages share."""
