import os
import sys

# As with the `pairsmith` command, nothing is imported from the working directory, which may be someone's search folder.
if not sys.flags.safe_path and sys.path[0] == os.getcwd():  # noqa: PTH109 (pathlib could come from there too)
    del sys.path[0]

from pairsmith.cli import main

main()
