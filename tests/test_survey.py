"""The survey of speeds has a case for every public name and command."""

import subprocess
import sys
from pathlib import Path

SCRIPT = """
import survey
print(*survey.uncovered())
for case in "ac.detect_squares(image)", "acontrario info":
    del survey.TABLE["cases"][case]
print(*survey.uncovered())
"""


def test_nothing_lacks_a_case_and_a_lack_is_seen():
    bench = Path(__file__).parents[1] / "bench"
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=bench, capture_output=True, text=True)
    assert done.stdout.splitlines() == ["", "Squares detect_squares info"], done.stderr
