"""Find columns by their names or positions."""

import re
from collections.abc import Sequence

type Column = str | int
type Naming = Sequence[Sequence[str]]  # for each column sought, the names that it may have

_UNIT = re.compile(r"\(.*?\)|\[.*?\]|[\W_]+")
_FILLER = "coordinates?|coords?|position|pos|point|centroid|decimal|utm|deg|dd|px|km|mm|um|m"
_AROUND = re.compile(f"^(?:{_FILLER})|(?:{_FILLER})$")


def _bare(name: str) -> str:
    """Reduce "POINT_X", "x.coord" and "X (m)" to "x"."""
    return _AROUND.sub("", _UNIT.sub("", name.casefold())) or name


def find(names: Sequence[str], namings: Sequence[Naming]) -> list[list[int]] | None:
    """Give the candidates for each column, under the first naming that has some for all."""
    # Exact names come first: R calls an index X, beside x and y.
    for spelling in str.strip, str.casefold, _bare:
        spelled = [spelling(name) for name in names]
        for naming in namings:
            wanted = [set(map(spelling, aliases)) for aliases in naming]
            found = [[i for i, name in enumerate(spelled) if name in some] for some in wanted]
            if all(found):
                return found
    return None


def asked(names: Sequence[str], columns: Sequence[Column]) -> list[int]:
    """Give the positions of the columns that the user asked for."""
    chosen = []
    for column in columns:
        found = find(names, [[[column]]]) if isinstance(column, str) else None
        if found and len(found[0]) == 1:
            chosen.append(found[0][0])
        elif not found and str(column).isdecimal() and int(column) < len(names):
            chosen.append(int(column))
        else:
            raise _unsettled(
                f"{'several columns are' if found else 'no column is'} {column!r}", names
            )
    if len(set(chosen)) < len(chosen):
        raise _unsettled("one column is asked for twice", names)
    return chosen


def usual(names: Sequence[str], numeric: Sequence[int], namings: Sequence[Naming]) -> list[int]:
    """Give the columns that have the usual names, or else the only ones that hold numbers."""
    sought = describe(namings)
    if found := find(names, namings):
        if any(len(candidates) > 1 for candidates in found):
            raise _unsettled(f"several columns could be {sought}", names)
        return [candidates[0] for candidates in found]
    chosen = [i for i in numeric if not (any(names) and is_index(names[i], i))]
    # Beside a y, an unknown name is more likely a measurement than an x.
    partly_named = any(find(names, [[aliases]]) for naming in namings for aliases in naming)
    if len(chosen) != len(namings[0]) or partly_named:
        raise _unsettled(f"cannot tell which columns are {sought}", names)
    return chosen


def describe(namings: Sequence[Naming]) -> str:
    """Give "x and y"."""
    return " and ".join(aliases[0] for aliases in namings[0])


def are_unknown(names: Sequence[str], namings: Sequence[Naming]) -> bool:
    """Tell whether these names mean something, unlike V1 and V2, but are not the usual ones."""
    return not find(names, namings) and not all(re.fullmatch(r"V?\d*", name) for name in names)


def is_index(name: str, position: int) -> bool:
    """Tell whether a column's name says that it numbers the rows."""
    first_only = ("", "#", "unnamed: 0", "no", "n") if position == 0 else ()
    return name.casefold() in ("id", "index", "fid", "objectid", "rownames", *first_only)


def _unsettled(cause: str, names: Sequence[str]) -> ValueError:
    listed = [f"{i} {name[:30]!r}" if name else str(i) for i, name in enumerate(names[:12])]
    more = f" and {len(names) - 12} more" if len(names) > 12 else ""
    return ValueError(
        f"{cause}. Set `columns` to names or numbers among: {', '.join(listed)}{more}."
    )
