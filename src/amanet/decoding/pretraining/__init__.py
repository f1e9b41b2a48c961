"""Pretraining of a template model on many subjects, with any mixture of montages."""
