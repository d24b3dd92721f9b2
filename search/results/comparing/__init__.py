"""Several searches in one table: pairs down, data sets across."""
