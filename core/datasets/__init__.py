"""Data that comes with pairsmith: simulators and rendered scenes."""
