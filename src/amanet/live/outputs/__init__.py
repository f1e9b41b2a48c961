"""Destinations of live decisions: UDP, OSC and key presses."""
