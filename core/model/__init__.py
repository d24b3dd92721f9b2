"""The networks, the shared model and its objective."""
