"""Runs the verifier as `python3 -I -S verify FOLDER`; see docs/checking.md."""

import sys
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    folder = Path(__file__).resolve().parent
    if not __package__:
        # Python puts this folder on the path, but importing it as a package needs its parent there. That goes last,
        # so that no file beside the package can stand in for the standard library.
        sys.path.append(str(folder.parent))
    sys.exit(import_module(f"{__package__ or folder.name}.command").main())
