"""Trying parts and steps before a search relies on them."""
