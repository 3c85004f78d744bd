"""What all tasks of one search for rectangles have in common."""

import math
from typing import NamedTuple

import numpy as np

from gpu_acontrario.backend.protocol import Backend
from gpu_acontrario.segments.level import Search
from gpu_acontrario.segments.proposal import Growth, GrowthOptions


class Query(NamedTuple):
    search: Search
    options: GrowthOptions
    scale: float
    peak: int  # of the whole field

    @property
    def p(self) -> float:
        return self.options.tolerance / math.pi

    def growth(self, backend: Backend) -> Growth:
        peak = backend.xp.full(1, self.peak, np.int32)
        return Growth(backend, self.options, self.search.min_size, peak)
