"""`Data`, its splits, and warnings about it."""
