"""The fitted decoder, its scikit-learn estimator and its model file."""
