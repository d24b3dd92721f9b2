"""Constraints: what structure the code must have."""

from pairsmith.core.constraints.additive import *
from pairsmith.core.constraints.critics import *
from pairsmith.core.constraints.domain_classifier import *
from pairsmith.core.constraints.imsda import *
from pairsmith.core.constraints.invariance import *
from pairsmith.core.constraints.mechanisms import *
from pairsmith.core.constraints.priors import *
from pairsmith.core.constraints.quantization import *
from pairsmith.core.constraints.sparsity import *
from pairsmith.core.constraints.tdrl import *
