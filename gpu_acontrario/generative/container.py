"""The bytes of an encoded sketch: a header, compressed integers and a checksum."""

import lzma
import struct
import zlib
from typing import NamedTuple

import numpy as np

from gpu_acontrario.core.image import check_size

MAGIC = b"\x89ACS"
VERSION = 1
_HEADER = struct.Struct("<4sBIIIIIBBBBBBB")  # the magic, the version, the file's size, a `Header`
_CHECKSUM = struct.Struct("<I")
_LZMA = {"id": lzma.FILTER_LZMA2, "dict_size": 1 << 20}
SEGMENT_COLUMNS = 4


class Header(NamedTuple):
    """Sizes, and the steps of the quantisers in quarters of a pixel or of a grey level."""

    height: int
    width: int
    n_segments: int
    n_pieces: int
    channels: int
    cell: int
    position_step: int
    contrast_step: int
    chroma_contrast_step: int
    tone_step: int
    chroma_tone_step: int

    @property
    def tone_shape(self) -> tuple[int, int, int]:
        return self.channels, -(-self.height // self.cell), -(-self.width // self.cell)

    @property
    def steps(self) -> np.ndarray:
        """Of the contrasts and of the tones, in grey levels, for each channel."""
        contrast = [self.contrast_step] + 2 * [self.chroma_contrast_step]
        tone = [self.tone_step] + 2 * [self.chroma_tone_step]
        return np.array([contrast, tone])[:, : self.channels, None] / 4

    @property
    def is_valid(self) -> bool:
        """The bounds keep what a file can ask for in proportion to its image."""
        counts_fit = self.n_segments <= self.n_pieces <= self.height * self.width // 8 + 64
        return counts_fit and self.channels in (1, 3) and self.cell >= 8 and all(self[6:])

    @property
    def lengths(self) -> list[int]:
        """Of the lists of integers that follow."""
        _, rows, columns = self.tone_shape
        per_channel = [self.n_pieces] * self.channels + [rows * columns] * self.channels
        return [self.n_segments] * SEGMENT_COLUMNS + per_channel


def pack(header: Header, lists: list[np.ndarray]) -> bytes:
    """Write lists of integers. Each goes byte by byte, so that its high bytes are runs of zeros."""
    folded = (np.where(a < 0, -1 - 2 * a, 2 * a).astype("<u8") for a in lists)
    planes = b"".join(a.view(np.uint8).reshape(-1, 8).T.tobytes() for a in folded)
    settings = _LZMA | {"lc": 0, "lp": 0, "pb": 0, "mf": lzma.MF_HC4}
    payload = lzma.compress(planes, lzma.FORMAT_RAW, filters=[settings])
    size = _HEADER.size + len(payload) + _CHECKSUM.size
    content = _HEADER.pack(MAGIC, VERSION, size, *header) + payload
    return content + _CHECKSUM.pack(zlib.crc32(content))


def unpack(data: bytes, max_pixels: int) -> tuple[Header, list[np.ndarray]]:
    """Read what `pack` wrote, or raise a ValueError that says what is wrong with it."""
    header = _read_header(data, max_pixels)
    expected = 8 * sum(header.lengths)
    decompressor = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=[_LZMA])
    try:
        planes = decompressor.decompress(data[_HEADER.size : -_CHECKSUM.size], expected + 1)
    except lzma.LZMAError as error:
        raise damaged("its content does not decompress") from error
    if len(planes) != expected or not decompressor.eof or decompressor.unused_data:
        raise damaged("its content is not of the size that its header claims")
    parts = np.split(np.frombuffer(planes, np.uint8), 8 * np.cumsum(header.lengths[:-1]))
    folded = (part.reshape(8, -1).T.copy().view("<i8").ravel() for part in parts)
    return header, [(a >> 1) ^ -(a & 1) for a in folded]


def damaged(cause: str) -> ValueError:
    return ValueError(f"the sketch is damaged: {cause}.")


def _read_header(data: bytes, max_pixels: int) -> Header:
    if not data or not MAGIC.startswith(data[: len(MAGIC)]):
        raise ValueError("this is not a sketch from encode: it lacks the magic number.")
    version = data[len(MAGIC) : len(MAGIC) + 1]
    if version > bytes([VERSION]):
        raise ValueError(
            f"the sketch is of format version {version[0]}, and this release reads up to "
            f"{VERSION}. Upgrade gpu_acontrario."
        )
    if len(data) < _HEADER.size + _CHECKSUM.size:
        raise ValueError(f"the sketch is truncated: it has only {len(data)} bytes.")
    _, number, size, *fields = _HEADER.unpack_from(data)
    header = Header(*fields)
    if len(data) < size:
        raise ValueError(f"the sketch is truncated: it has {len(data)} of its {size} bytes.")
    if len(data) > size or data[-_CHECKSUM.size :] != _CHECKSUM.pack(
        zlib.crc32(data[: -_CHECKSUM.size])
    ):
        raise damaged("its checksum does not match")
    check_size("the sketch's image", header.height, header.width)
    if header.height * header.width > max_pixels:
        raise ValueError(
            f"the sketch's image has {header.height} x {header.width} pixels, and max_pixels is "
            f"{max_pixels}. Raise that if you trust the file."
        )
    if not (number and header.is_valid):
        raise damaged("its header is not valid")
    return header
