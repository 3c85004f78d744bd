"""Upright boxes of pixels."""

from typing import NamedTuple


class Box(NamedTuple):
    """Rows from `top` and columns from `left`, without `bottom` and `right`."""

    top: int
    bottom: int
    left: int
    right: int

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> "Box":
        return cls(0, shape[0], 0, shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, margin: int, shape: tuple[int, int]) -> "Box":
        """Add a margin all round, as far as an image of this shape reaches."""
        top, bottom, left, right = self
        return Box(top - margin, bottom + margin, left - margin, right + margin) & Box.whole(shape)

    def extended(self, shape: tuple[int, int]) -> "Box":
        """Add a row below and a column on the right, as far as an image of this shape reaches."""
        return Box(self.top, self.bottom + 1, self.left, self.right + 1) & Box.whole(shape)

    def __and__(self, other: "Box") -> "Box":
        """The part common to two boxes that meet."""
        rows = max(self.top, other.top), min(self.bottom, other.bottom)
        return Box(*rows, max(self.left, other.left), min(self.right, other.right))

    def within(self, outer: "Box") -> "Box":
        """The same pixels, counted from the corner of `outer`."""
        rows = self.top - outer.top, self.bottom - outer.top
        return Box(*rows, self.left - outer.left, self.right - outer.left)
