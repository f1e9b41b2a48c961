"""Models, which learn class probabilities from preprocessed trials, and the recipes that configure them."""
