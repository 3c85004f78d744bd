"""Where long work names the stage it has reached."""

import logging

progress_log = logging.getLogger("gpu_acontrario.progress")
