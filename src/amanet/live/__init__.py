"""Real-time acquisition, decoding and recording."""
