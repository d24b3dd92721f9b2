"""Tasks: what the code must preserve."""

from pairsmith.core.tasks.lp_contrast import *
from pairsmith.core.tasks.neighbours import *
from pairsmith.core.tasks.prediction import *
from pairsmith.core.tasks.prototypes import *
from pairsmith.core.tasks.reconstruction import *
from pairsmith.core.tasks.temporal import *
from pairsmith.core.tasks.tokens import *
from pairsmith.core.tasks.views import *
