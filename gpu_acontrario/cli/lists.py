"""Options that take several values: with commas between them, or by being repeated."""

from typing import Any

from gpu_acontrario.cli.console import UsageError


def items(texts: list[str]) -> list[str]:
    """Give the values of all the uses of one option."""
    return [item for text in texts for item in text.split(",")]


def _numbers(name: str, texts: list[str], kind: type[int | float]) -> list[float]:
    """Give the values of the option ``--name`` as numbers of this kind."""
    try:
        return [kind(item) for item in items(texts)]
    except ValueError as error:
        example = "8,16,32" if kind is int else "0.1,0.05"
        given = ",".join(texts)
        raise UsageError(f"--{name} takes a list like {example}, got {given!r}.") from error


def settings_of(group: object, **kinds: type[int | float]) -> dict[str, Any]:
    """Give the options of a group that have a value. Those named in `kinds` are lists."""
    given = {name: value for name, value in vars(group).items() if value is not None}
    return given | {n: _numbers(n, given[n], kind) for n, kind in kinds.items() if n in given}
