"""Fills a core file with a stopped process's memory as the kernel does: untouched pages are holes.

gdb writes the registers and the rest, while it is told to leave the memory out.
"""

import mmap
import os
import re
import struct
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, NamedTuple

PAGE = mmap.PAGESIZE
CHUNK = 1 << 20

# From elf(5).
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")  # type flags offset vaddr paddr filesz memsz align
E_PHOFF, E_PHNUM = 32, 56
PT_LOAD = 1
PN_XNUM = 0xFFFF

# The top byte of a pagemap entry says: 0x80 in memory, 0x40 swapped, 0x04 a guard.
HAS_DATA = bytes(byte & 0xC0 != 0 and byte & 0x04 == 0 for byte in range(256))


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str
    anonymous: bool


@contextmanager
def memory_left_out(pid: int) -> Iterator[None]:
    """Leaves in only the ELF headers, which identify the libraries. See core(5)."""
    setting = Path(f"/proc/{pid}/coredump_filter")
    before = setting.read_text().strip()
    setting.write_text("0x10")
    try:
        yield
    finally:
        setting.write_text("0x" + before)


def mappings(pid: int) -> Iterator[Mapping]:
    """Those whose contents no file has."""
    smaps = Path(f"/proc/{pid}/smaps").read_text(errors="replace")
    pattern = r"^(\w+)-(\w+) (\S+) \S+ \S+ (\d+)(.*)\n((?:[A-Z].*\n)+)"
    for start, end, permissions, inode, name, details in re.findall(pattern, smaps, re.MULTILINE):
        excluded = re.search(r"^VmFlags:.* (dd|io)\b", details, re.MULTILINE)
        changed = re.search(r"^(Anonymous|Swap): +[1-9]", details, re.MULTILINE)
        own = changed or inode == "0" or name.endswith("(deleted)")
        if own and not excluded and permissions[0] == "r":
            yield Mapping(int(start, 16), int(end, 16), permissions, inode == "0")


def ranges_with_data(pagemap: int, mapping: Mapping) -> Iterator[range]:
    for start in range(mapping.start, mapping.end, CHUNK * 64):
        end = min(start + CHUNK * 64, mapping.end)
        if not mapping.anonymous:
            yield range(start, end)
            continue
        entries = os.pread(pagemap, (end - start) // PAGE * 8, start // PAGE * 8)
        for run in re.finditer(b"\x01+", entries[7::8].translate(HAS_DATA)):
            yield range(start + run.start() * PAGE, start + run.end() * PAGE)


def readable_pieces(memory: int, addresses: range) -> Iterator[tuple[int, bytes]]:
    address = addresses.start
    while address < addresses.stop:
        try:
            data = os.pread(memory, min(CHUNK, addresses.stop - address), address)
        except OSError:  # Before Linux 6.15, pagemap shows a guard as a swapped page.
            data = b""
        yield address, data
        address += len(data) or PAGE


def add_memory(path: str, pid: int) -> int:
    """Appends a segment for each mapping, and a new table of segments. Returns the bytes copied."""
    copied = 0
    with (open(path, "r+b") as core,
          open(f"/proc/{pid}/mem", "rb", buffering=0) as memory,
          open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap):
        header = core.read(64)
        core.seek(struct.unpack_from("<Q", header, E_PHOFF)[0])
        table = core.read(struct.unpack_from("<H", header, E_PHNUM)[0] * PROGRAM_HEADER.size)
        segments = list(PROGRAM_HEADER.iter_unpack(table))
        present = {segment[3] for segment in segments if segment[0] == PT_LOAD}

        offset = -(-core.seek(0, os.SEEK_END) // PAGE) * PAGE
        for mapping in mappings(pid):
            if mapping.start in present:
                continue
            for addresses in ranges_with_data(pagemap.fileno(), mapping):
                for address, data in readable_pieces(memory.fileno(), addresses):
                    core.seek(offset + address - mapping.start)
                    copied += core.write(data)
            size = mapping.end - mapping.start
            flags = sum(4 >> i for i in range(3) if mapping.permissions[i] != "-")
            segments.append((PT_LOAD, flags, offset, mapping.start, 0, size, size, PAGE))
            offset += size

        if len(segments) >= PN_XNUM:
            raise OSError(f"the process has too many mappings ({len(segments)})")
        core.seek(offset)
        core.writelines(PROGRAM_HEADER.pack(*segment) for segment in segments)
        core.seek(E_PHOFF)
        core.write(struct.pack("<Q", offset))
        core.seek(E_PHNUM)
        core.write(struct.pack("<H", len(segments)))
    return copied
