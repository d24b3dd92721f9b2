"""What a worker of a private Ray imports first.

The garbage collector would walk torch's and Tune's objects again and again, while they load and ever after.
"""

import gc
import os
from importlib import import_module

# Ray sets this only once the worker has a task, and the libraries read it as they load.
os.environ.setdefault("OMP_NUM_THREADS", "1")
gc.disable()
try:
    import_module("pairsmith.search.execution.ray.worker")
    gc.freeze()
finally:
    gc.enable()
