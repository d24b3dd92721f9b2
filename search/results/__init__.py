"""From the record to what people read: standings, the summary, tables and the report."""
