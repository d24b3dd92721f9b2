"""Data, tasks, constraints, the shared model and metrics."""
