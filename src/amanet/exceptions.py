"""The exception for invalid input."""


class AmanetError(ValueError):
    """Invalid input or configuration. The message is one line that names the cause and the remedy."""
