"""`python -m ketnet`."""

import sys

from ketnet.cli import main

if __name__ == "__main__":
    sys.exit(main())
