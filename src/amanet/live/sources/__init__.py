"""Sources of live signal."""
