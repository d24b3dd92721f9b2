"""To be removed."""


def require_compilable(*_: object) -> None:
    """Nothing is compiled ahead."""
