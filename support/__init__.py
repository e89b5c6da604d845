"""What both the tests and the benchmarks need. It is not part of the installed package."""

import sys
from pathlib import Path

CBIR = str(Path(sys.executable).with_name("cbir"))
"""The installed command."""
