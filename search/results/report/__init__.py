"""The report: one page that holds the answer, and what is needed to trust it."""
