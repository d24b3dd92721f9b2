"""Observations and factors: reading, checking, splitting and simulating them."""
