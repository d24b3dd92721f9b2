"""Valid pairs, ranges, presets and configs."""
