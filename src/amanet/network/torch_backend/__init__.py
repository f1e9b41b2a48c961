"""The PyTorch back end, which requires the `torch` extra."""
