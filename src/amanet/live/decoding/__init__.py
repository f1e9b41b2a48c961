"""Online decoding and the decision policy."""
