"""The built-in tasks."""

from pairsmith.core.tasks import *
