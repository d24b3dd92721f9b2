"""Which job comes next, and which stops. Nothing here knows where jobs run."""
