"""Errors, files, text, extras and limits."""
