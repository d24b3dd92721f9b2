"""One file for each format. The registry finds every `Format` that a file here defines."""
