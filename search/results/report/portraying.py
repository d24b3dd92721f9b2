"""The earlier name of `describe_codes`."""

from pairsmith.search.results.report.codes import describe_codes as portray  # noqa: F401
