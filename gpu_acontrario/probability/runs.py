"""Maximal runs of samples, when a run is only as good as its worst.

Each sample has a grade and a weight. A run has the log probability ``weight * table[grade]``, with
its total weight and its least grade, where the table is at most 0 and never rises. Only a run that
cannot grow without lowering that grade can be maximal, and these runs nest into a tree.
"""

from typing import Any

from gpu_acontrario.backend.kernels import Array, helper, i64, u64

# Columns of a run. A `stop` or `first` beyond the last sample has wrapped around a loop.
FIRST, STOP, GRADE, WEIGHT, SCORE = range(5)


def run_scratch(longest: int) -> list[tuple[Any, Any]]:
    """Describe the arrays `stack` and `runs` of `maximal_runs`, for `launch`."""
    return [((longest + 2, 5), "float64")] * 2


@helper
def maximal_runs(
    grades: Array, weights: Array, loop: bool, table: Array, goal: float, stack: Array, runs: Array
) -> tuple[int, int]:
    """Find the runs that score below `goal`, beat all around them, and lose to none inside.

    They are disjoint. Give the range of the rows of `runs` that hold them. The time is linear.
    """
    start = 0
    if loop:  # end at the worst sample, so that only the whole loop would pass the cut
        worst = grades[0]
        for i in range(len(grades)):
            if grades[i] <= worst:
                start, worst = i + 1, grades[i]
    count = _meaningful_runs(grades, weights, start, table, goal, stack, runs)
    return _keep_maximal(count, stack, runs), count


@helper
def _meaningful_runs(
    grades: Array, weights: Array, start: int, table: Array, goal: float, stack: Array, runs: Array
) -> int:
    """List the tree's runs that score below `goal`, each after those inside it."""
    n, count, depth, total = len(grades), 0, u64(0), 0.0
    stack[0, GRADE] = -1  # above it are the runs still open, with the weight before each
    for i in range(start, start + n + 1):
        sample = u64(i - n if i >= n else i)
        grade = 1.0 * grades[sample] if i < start + n else -1.0
        first, before = 1.0 * i, total
        while stack[depth, GRADE] > grade:
            first, before, least = stack[depth, FIRST], stack[depth, WEIGHT], stack[depth, GRADE]
            depth -= u64(1)
            score = (total - before) * table[i64(least)]
            if score < goal:
                run = runs[count]
                run[FIRST], run[STOP], run[GRADE] = first, i, least
                run[WEIGHT], run[SCORE] = total - before, score
                count += 1
        if i < start + n:
            top = depth + u64(1)
            stack[top, FIRST], stack[top, WEIGHT], stack[top, GRADE] = first, before, grade
            depth += u64(stack[depth, GRADE] < grade)
            total += weights[sample]
    return count


@helper
def _keep_maximal(count: int, stack: Array, runs: Array) -> int:
    """Move the maximal runs to the end of the list, and give the row of the first."""
    kept, depth = count, 0  # the stack holds the runs around this one that beat all around them
    for i in range(count - 1, -1, -1):
        while depth and runs[i, STOP] <= stack[depth, FIRST]:
            depth -= 1
        if depth == 0 or runs[i, SCORE] < stack[depth, SCORE]:
            depth += 1
            stack[depth, FIRST], stack[depth, SCORE] = runs[i, FIRST], runs[i, SCORE]
            if kept == count or runs[i, STOP] <= runs[kept, FIRST]:
                kept -= 1  # or else it replaces the run around it
            for column in range(5):
                runs[kept, column] = runs[i, column]
    return kept
