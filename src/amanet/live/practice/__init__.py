"""Feedback training with online learning."""
