"""The optimization step of each back end."""
