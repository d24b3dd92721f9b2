"""The whole training step as one compiled function."""
