"""The release. It stands in the code, as a clone's installed metadata can be stale."""

VERSION = "0.5.0"
