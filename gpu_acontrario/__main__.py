"""``python -m gpu_acontrario`` is the ``acontrario`` command."""

import sys

from gpu_acontrario.cli import main

if __name__ == "__main__":
    sys.exit(main())
