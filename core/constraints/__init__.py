"""Constraints: what structure the code must have."""

from pairsmith.core.constraints.imsda import *
from pairsmith.core.constraints.priors import *
from pairsmith.core.constraints.sparsity import *
from pairsmith.core.constraints.tdrl import *
