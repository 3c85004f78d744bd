"""Walk the blocks of JPEG, PNG and WebP files for what their decoders do not report."""

import io
import struct
from dataclasses import dataclass
from typing import BinaryIO

from gpu_acontrario.io.raster import check_size

TRUNCATED = "the file is truncated"

_ORIENTATION_TAG = 274
_JPEG_FRAME_MARKERS = frozenset(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_JPEG_SEGMENT_MARKERS = frozenset([*range(0xC0, 0xD0), *range(0xDB, 0xFF)])
_JPEG_APP1, _JPEG_START_OF_SCAN = 0xE1, 0xDA
_JPEG_END = b"\xff\xd9"


@dataclass
class Contents:
    """What a file's blocks say about it."""

    orientation: int = 1
    n_frames: int = 0  # of an animation; 0 for a still picture
    bits: int = 8  # JPEG only
    sampling: bytes = b""  # JPEG only: each channel's horizontal and vertical factor, as 0xHV


def scan_jpeg(file: BinaryIO) -> tuple[Contents, bytes]:
    """Check the size and that the file is whole; read the orientation.

    Also return the stream without stray bytes between header segments: viewers skip them, but
    the decoder refuses them.
    """
    contents = Contents()
    file.seek(0)
    parts = [_take(file, 2)]
    previous = marker = 0
    while (previous, marker) != (0xFF, _JPEG_START_OF_SCAN):
        previous, marker = marker, _take(file, 1)[0]
        if previous != 0xFF or marker not in _JPEG_SEGMENT_MARKERS:
            continue
        length = _take(file, 2)
        segment = _take(file, max(0, int.from_bytes(length) - 2))
        parts += [bytes([0xFF, marker]), length, segment]
        if marker in _JPEG_FRAME_MARKERS:
            contents.bits, height, width = struct.unpack_from(">BHH", segment)
            contents.sampling = segment[7::3]
            check_size(width, height)
        elif marker == _JPEG_APP1 and segment.startswith(b"Exif\0"):
            contents.orientation = _exif_orientation(segment[6:])
    scans = file.read()
    if scans.rfind(_JPEG_END) < 0:
        raise ValueError(TRUNCATED)
    return contents, b"".join([*parts, bytes([0xFF, marker]), scans])


def scan_png(file: BinaryIO) -> Contents:
    """Check the size and that the file is whole; read orientation and frame count."""
    contents = Contents()
    file.seek(8)
    kind = b""
    while kind != b"IEND":
        length, kind = struct.unpack(">I4s", _take(file, 8))
        end = file.tell() + length + 4
        if kind == b"IHDR":
            check_size(*struct.unpack(">II", _take(file, 8)))
        elif kind == b"eXIf":
            contents.orientation = _exif_orientation(_take(file, length))
        elif kind == b"fcTL":
            contents.n_frames += 1
        file.seek(end)
    return contents


def scan_webp(file: BinaryIO) -> Contents:
    """Check the size and that the file is whole; read orientation and frame count."""
    contents = Contents()
    file.seek(4)
    file_end = 8 + int.from_bytes(_take(file, 4), "little")
    if file.seek(0, io.SEEK_END) < file_end:
        raise ValueError(TRUNCATED)
    position = 12
    while position + 8 <= file_end:
        file.seek(position)
        kind, length = struct.unpack("<4sI", _take(file, 8))
        if kind == b"VP8X":  # Without this chunk a side has 14 bits, within the limit.
            canvas = _take(file, 10)
            check_size(*(1 + int.from_bytes(canvas[i : i + 3], "little") for i in (4, 7)))
        elif kind == b"EXIF":
            contents.orientation = _exif_orientation(_take(file, length))
        elif kind == b"ANMF":
            contents.n_frames += 1
        position += 8 + length + length % 2
    return contents


def _take(file: BinaryIO, length: int) -> bytes:
    data = file.read(length)
    if len(data) < length:
        raise ValueError(TRUNCATED)
    return data


def _exif_orientation(exif: bytes) -> int:
    exif = exif.removeprefix(b"Exif\0\0")
    order = "<" if exif.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(order + "I", exif, 4)
        (n_entries,) = struct.unpack_from(order + "H", exif, directory)
        for entry in range(directory + 2, directory + 2 + 12 * n_entries, 12):
            tag, kind = struct.unpack_from(order + "HH", exif, entry)
            if tag == _ORIENTATION_TAG:
                return struct.unpack_from(order + ("H" if kind == 3 else "I"), exif, entry + 8)[0]
    except struct.error:
        pass  # Viewers show a picture with damaged metadata as it is stored.
    return 1
