"""Splits, cross-validation, statistics, confound controls and the verdict."""
