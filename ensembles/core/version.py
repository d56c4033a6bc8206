"""The version of the package, which every run records."""

import time

__version__ = "0.1.0"
IMPORTED_AT = time.time()
"""A source file that was changed after this moment may differ from the code that is running."""
