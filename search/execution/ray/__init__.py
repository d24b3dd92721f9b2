"""Running jobs as Ray Tune trials."""
