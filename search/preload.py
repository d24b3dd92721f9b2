"""What a worker of a private Ray imports first.

The garbage collector would walk torch's and Tune's objects again and again, while they load and ever after.
"""

import gc
from importlib import import_module

gc.disable()
try:
    import_module("pairsmith.search.worker")
    gc.freeze()
finally:
    gc.enable()
