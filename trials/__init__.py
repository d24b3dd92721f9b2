"""One trainer, and the export it writes."""
