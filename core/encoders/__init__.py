"""Encoders: how scaled observations become features."""

from pairsmith.core.encoders.conv import *
from pairsmith.core.encoders.mlp import *
from pairsmith.core.encoders.pixels import *
