from pairsmith.search.execution.ray.cleanup import temporary_folder as swept_folder

__all__ = ["swept_folder"]
