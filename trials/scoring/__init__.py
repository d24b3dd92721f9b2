"""Scores on held-out data: of a trained model, of the baselines and of the supervised upper bound."""
