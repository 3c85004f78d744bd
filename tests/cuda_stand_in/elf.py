"""Read from a cubin where its kernel expects each parameter."""

import struct

_SIZED_ATTRIBUTE, _PARAMETER = 4, 0x17


def parameter_slots(cubin, entry):
    """Give (offset, size) for each parameter of the kernel named `entry`."""
    info, slots, at = _sections(cubin)[f".nv.info.{entry}"], [], 0
    while at < len(info):
        form, attribute, length = struct.unpack_from("<BBH", info, at)
        at += 4
        if form == _SIZED_ATTRIBUTE:
            if attribute == _PARAMETER:
                _, _, offset, flags = struct.unpack_from("<IHHI", info, at)
                slots.append((offset, flags >> 18))
            at += length
    return sorted(slots)


def _sections(elf):
    start, header_size, count, names_index = struct.unpack_from("<40xQ10xHHH", elf)
    headers = [struct.unpack_from("<I20xQQ", elf, start + i * header_size) for i in range(count)]
    names = elf[headers[names_index][1] :]
    return {
        names[name : names.index(0, name)].decode(): elf[offset : offset + size]
        for name, offset, size in headers
    }
