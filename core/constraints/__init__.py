"""Constraints: what structure the code must have."""

from pairsmith.core.constraints.ada_gvae import *
from pairsmith.core.constraints.additive import *
from pairsmith.core.constraints.auxiliary import *
from pairsmith.core.constraints.citris import *
from pairsmith.core.constraints.critics import *
from pairsmith.core.constraints.dip_vae import *
from pairsmith.core.constraints.domain_classifier import *
from pairsmith.core.constraints.domain_invariance import *
from pairsmith.core.constraints.factor_vae import *
from pairsmith.core.constraints.imsda import *
from pairsmith.core.constraints.invariance import *
from pairsmith.core.constraints.mechanisms import *
from pairsmith.core.constraints.priors import *
from pairsmith.core.constraints.quantization import *
from pairsmith.core.constraints.slowness import *
from pairsmith.core.constraints.sparsity import *
from pairsmith.core.constraints.tdrl import *
from pairsmith.core.constraints.total_correlation import *
