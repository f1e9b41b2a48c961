"""Detection of copies of a recording from its signal."""
