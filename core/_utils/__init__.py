"""Errors, files, options, devices and limits."""
