"""File readers: one module per format. `dispatch.read` is the entry point."""
