"""Baseline networks that no library provides. Their attribute names are array keys in model files."""
