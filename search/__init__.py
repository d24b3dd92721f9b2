"""Proposing, scheduling, pruning, the record, confirmation and reports."""
