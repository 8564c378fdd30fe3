"""Lets `python3 tools/benchmark` run this folder as a package."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])
    from benchmark.cli import main

    del sys.path[0]  # Or the folder tools/kiln could pass for the Python package.
    sys.exit(main())
