"""Read from a cubin where its kernel expects each parameter, and what it takes of a GPU."""

import struct
from typing import NamedTuple

_SIZED_ATTRIBUTE = 4
_STACK, _PARAMETER, _REGISTERS = 0x12, 0x17, 0x2F
_INSTRUCTION_BYTES = 16


class Resources(NamedTuple):
    instructions: int
    registers: int
    local_bytes: int  # a thread's stack, which holds its spills


def parameter_slots(cubin, entry):
    """Give (offset, size) for each parameter of the kernel named `entry`."""
    found = _attributes(_sections(cubin)[f".nv.info.{entry}"], _PARAMETER, "<6xHI")
    return sorted((offset, flags >> 18) for offset, flags in found)


def resources(cubin):
    """Give what the one kernel of a cubin takes."""
    sections = _sections(cubin)
    code = sum(len(content) for name, content in sections.items() if name.startswith(".text."))
    needs = (
        max(_attributes(sections[".nv.info"], kind, "<4xI"))[0] for kind in (_REGISTERS, _STACK)
    )
    return Resources(code // _INSTRUCTION_BYTES, *needs)


def _attributes(info, kind, layout):
    at = 0
    while at < len(info):
        form, attribute, length = struct.unpack_from("<BBH", info, at)
        at += 4
        if form == _SIZED_ATTRIBUTE:
            if attribute == kind:
                yield struct.unpack_from(layout, info, at)
            at += length


def _sections(elf):
    start, header_size, count, names_index = struct.unpack_from("<40xQ10xHHH", elf)
    headers = [struct.unpack_from("<I20xQQ", elf, start + i * header_size) for i in range(count)]
    names = elf[headers[names_index][1] :]
    return {
        names[name : names.index(0, name)].decode(): elf[offset : offset + size]
        for name, offset, size in headers
    }
