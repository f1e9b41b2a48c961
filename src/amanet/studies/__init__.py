"""Studies: tables of recipes that are scored on the same folds."""
