"""MLflow, derived from the record by a process of its own."""
