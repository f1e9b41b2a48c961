"""Recordings, trials, and their loading from files and datasets."""
