"""Figures, tables and the HTML report. This package reads results, never recordings on disk."""
