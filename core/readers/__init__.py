"""From files and arrays to `Data`: one module for each format."""
