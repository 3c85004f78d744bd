"""Where long work names the stage it has reached."""

import logging

progress_log = logging.getLogger("gpu_acontrario.progress")


def report_fraction(stage: str, fraction: float) -> None:
    """Log a stage, with the share of it that is done as the record's `fraction`."""
    progress_log.info(stage, extra={"fraction": fraction})
