"""The built-in constraints."""

from pairsmith.core.constraints import *
