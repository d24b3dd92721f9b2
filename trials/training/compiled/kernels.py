"""Compiling a trace to a library of machine code, once for each machine."""

import hashlib
import logging
import os
import platform
import shutil
import warnings
from collections.abc import Callable
from pathlib import Path

import torch
from filelock import FileLock
from torch import Tensor

from pairsmith.core._utils.files import cache_folder
from pairsmith.trials.training.compiled.tracing import Trace, Uncompilable

Kernel = Callable[[list[Tensor]], list[Tensor]]
# Trials run side by side, each on one thread.
OPTIONS = {"cpp.threads": 1, "compile_threads": 1}
_loaded: dict[Path, Kernel] = {}


def require_compiler() -> None:
    if not shutil.which(compiler := os.environ.get("CXX", "clang++" if platform.system() == "Darwin" else "g++")):
        raise Uncompilable(f"there is no C++ compiler: install {compiler}, or name another in CXX")


def _build(trace: Trace, path: Path) -> None:
    require_compiler()
    from torch._inductor import aoti_compile_and_package

    # It would report that it found no CUDA, which it does not need.
    logging.getLogger("torch.utils.cpp_extension").setLevel(logging.ERROR)
    draft = path.with_suffix(".draft.pt2")
    try:
        with torch.random.fork_rng([]), torch.no_grad(), warnings.catch_warnings(action="ignore"):
            program = torch.export.export(trace.graph, trace.examples())
            aoti_compile_and_package(program, package_path=str(draft), inductor_configs=dict(OPTIONS))
    except Exception as error:
        raise Uncompilable(f"the compiler failed with {type(error).__name__}: {str(error)[:300]}") from error
    draft.replace(path)


def kernel_for(trace: Trace) -> Kernel:
    # The code is for this processor, and a home folder may be shared among several.
    machine = f"{torch.__version__} {platform.node()} {torch.backends.cpu.get_cpu_capability()}"
    path = cache_folder() / "kernels" / f"{hashlib.sha256(f'{machine} {trace.key}'.encode()).hexdigest()[:32]}.pt2"
    if path not in _loaded:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                _build(trace, path)
        from torch._inductor import aoti_load_package

        _loaded[path] = aoti_load_package(str(path), run_single_threaded=True).loader.run
    return _loaded[path]
