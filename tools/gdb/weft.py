"""gdb commands for programs that use weft. Load them with `source tools/gdb/weft.py`.

They only read the process, so they work on a core file too. They need the program's symbols, but
no debug information for weft: runtime/debug/runtime_list.cc says where everything is.
"""

import itertools
import os
import struct
import sys
from contextlib import contextmanager
from typing import Iterator, NamedTuple, Optional

import gdb

sys.path.append(os.path.dirname(os.path.abspath(__file__)))
import weft_core_file  # noqa: E402

VERSION = 1
WORD = 8
FREE, NEW, RUNNABLE, RUNNING, WAITING, WAITING_ON_THREAD = range(6)
MISSING_MEMORY = "Goroutine memory is missing. Make core files with `weft gcore`, not `gcore`."

# The words of a SavedFrame, by gdb's name for the architecture. An empty name is left out.
SAVED_FRAME = {
    "i386:x86-64": ["r15", "r14", "r13", "r12", "rbx", "rbp", "rip"],
    "aarch64": [""] * 8 + "x27 x28 x25 x26 x23 x24 x21 x22 x20 x19 x29 pc".split(),
}


class Map(NamedTuple):
    """weft::internal::DebuggerMap."""

    version: int
    first_entry: int
    last_entry: int
    page_size: int
    entry_pool: int
    entry_number: int
    pool_slabs: int
    slab_slots: int
    goroutine_size: int
    goroutine_state: int
    goroutine_id: int
    goroutine_name: int
    goroutine_origin: int
    goroutine_fiber: int
    fiber_saved_frame: int
    fiber_stack: int
    fiber_reason: int


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address, size))


def words(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}Q", read(address, count * WORD))


def word(address: int) -> int:
    return words(address, 1)[0]


def text(address: int) -> str:
    """A C string, with all but printable ASCII escaped."""
    string = gdb.Value(address).cast(gdb.lookup_type("char").pointer()).string("latin-1")
    return string.encode("unicode_escape").decode()


def linked_list(node: int) -> Iterator[int]:
    while node != 0:
        yield node
        node = word(node)


def read_map() -> Map:
    if not gdb.selected_inferior().threads():
        raise gdb.GdbError("There is no process or core file.")
    try:
        address = int(gdb.parse_and_eval("(unsigned long) &weft_debugger_map"))
    except gdb.error:
        raise gdb.GdbError("This program has no weft runtime, or is stripped.") from None
    if word(address) != VERSION:
        raise gdb.GdbError("These commands belong to another version of weft than the program's.")
    return Map(*words(address, len(Map._fields)))


class Goroutine(NamedTuple):
    layout: Map
    runtime: int
    memory: bytes

    def field(self, offset: int) -> int:
        return int.from_bytes(self.memory[offset:offset + WORD], "little")

    def fiber_word(self, offset: int) -> int:
        return word(self.field(self.layout.goroutine_fiber) + offset)

    @property
    def state(self) -> int:
        return self.memory[self.layout.goroutine_state]

    @property
    def label(self) -> str:
        return f"{self.runtime}.{self.field(self.layout.goroutine_id)}"

    @property
    def name(self) -> str:
        address = self.field(self.layout.goroutine_name)
        return text(address) if address != 0 else ""

    def origin(self) -> str:
        file, _, line = struct.unpack("<QQI", read(self.field(self.layout.goroutine_origin), 20))
        return f"{text(file)}:{line}"

    def activity(self) -> str:
        if self.state in (WAITING, WAITING_ON_THREAD):
            return "waiting on " + text(self.fiber_word(self.layout.fiber_reason))
        return {NEW: "not started", RUNNABLE: "runnable", RUNNING: "running"}[self.state]

    def describe(self) -> str:
        name = f' "{self.name}"' if self.name else ""
        try:
            return f"{self.label}{name}: {self.activity()}, started at {self.origin()}"
        except gdb.MemoryError:  # It was just getting its stack, or the core file lacks that.
            return f"{self.label}{name}: its stack cannot be read"

    def stack(self) -> range:
        try:
            bottom, size = (self.fiber_word(self.layout.fiber_stack + i) for i in (0, WORD))
        except gdb.MemoryError:
            size = 0
        if size == 0:  # Where gcore gave up, it left zeros.
            raise gdb.GdbError(MISSING_MEMORY)
        return range(bottom, bottom + size)


def goroutines() -> Iterator[Goroutine]:
    layout = read_map()
    size = layout.goroutine_size
    try:
        for entry in linked_list(layout.first_entry):
            runtime = struct.unpack("<i", read(entry + layout.entry_number, 4))[0]
            for slab in linked_list(word(word(entry + layout.entry_pool) + layout.pool_slabs)):
                memory = read(slab + layout.page_size, layout.slab_slots * size)
                for start in range(0, len(memory), size):
                    if memory[start + layout.goroutine_state] != FREE:
                        yield Goroutine(layout, runtime, memory[start:start + size])
    except gdb.MemoryError:
        raise gdb.GdbError(MISSING_MEMORY) from None


def find_goroutine(wanted: str) -> Goroutine:
    """By `runtime.id`, by id, or by name."""
    found = [g for g in goroutines() if wanted in (g.label, g.label.split(".")[1], g.name)]
    if not found:
        raise gdb.GdbError(f"There is no goroutine {wanted}; `weft goroutines` lists them.")
    if len(found) > 1:
        some = ", ".join(g.label for g in found[:8])
        raise gdb.GdbError(f"{len(found)} goroutines match {wanted}; choose one, such as {some}.")
    return found[0]


@contextmanager
def selection_kept() -> Iterator[None]:
    thread, level = gdb.selected_thread(), gdb.selected_frame().level()
    try:
        yield
    finally:
        thread.switch()
        gdb.execute(f"select-frame level {level}")


def select_thread_on(stack: range) -> bool:
    """A suspended thread is in a signal handler, so more than its innermost frame counts."""
    for thread in gdb.selected_inferior().threads():
        thread.switch()
        frame: Optional[gdb.Frame] = gdb.newest_frame()
        while frame is not None:
            if int(frame.read_register("sp")) in stack:
                return True
            frame = frame.older()
    return False


class FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value


class Graft:
    """Makes gdb take a saved frame for the caller of the selected thread's innermost frame.

    Setting the thread's registers would be simpler, but a core file's cannot be set. This object
    is both the unwinder that does it and the frame filter that hides that innermost frame.
    """

    name = "weft"
    enabled = True
    priority = 1000

    def __init__(self, saved_frame: int) -> None:
        frame = gdb.newest_frame()
        names = SAVED_FRAME.get(frame.architecture().name())
        if names is None:
            raise gdb.GdbError("weft runs on x86-64 and AArch64.")
        self._innermost = (frame.pc(), int(frame.read_register("sp")))
        self._registers = dict(zip(names, words(saved_frame, len(names))))
        self._registers.pop("", None)
        self._registers["sp"] = saved_frame + len(names) * WORD
        self._word_type = gdb.lookup_type("unsigned long")

    def __call__(self, frame: "gdb.PendingFrame") -> Optional["gdb.UnwindInfo"]:
        pc = frame.read_register("pc")
        if (int(pc), int(frame.read_register("sp"))) != self._innermost:
            return None
        registers = {name: gdb.Value(value).cast(self._word_type)
                     for name, value in self._registers.items()}
        info = frame.create_unwind_info(FrameId(registers["sp"], pc))
        for name, value in registers.items():
            info.add_saved_register("rsp" if name == "sp" and "rip" in registers else name, value)
        return info

    def filter(self, frames: Iterator["gdb.Decorated"]) -> Iterator["gdb.Decorated"]:
        return itertools.dropwhile(lambda f: f.inferior_frame().pc() == self._innermost[0], frames)

    @contextmanager
    def in_place(self) -> Iterator[None]:
        gdb.frame_unwinders.insert(0, self)
        gdb.frame_filters[self.name] = self
        gdb.invalidate_cached_frames()
        try:
            yield
        finally:
            gdb.frame_unwinders.remove(self)
            del gdb.frame_filters[self.name]
            gdb.invalidate_cached_frames()


class ListGoroutines(gdb.Command):
    """List the goroutines of every runtime, each as RUNTIME.ID.
Usage: weft goroutines [TEXT]

With TEXT, list only the lines that contain it."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        count = 0
        for goroutine in goroutines():
            line = goroutine.describe()
            if argument in line:
                gdb.write(line + "\n")
                count += 1
        gdb.write(f"{count} goroutine{'' if count == 1 else 's'}\n")


class ShowGoroutine(gdb.Command):
    """Print a goroutine's backtrace, or run another command that looks at its stack.
Usage: weft goroutine ID|RUNTIME.ID|NAME [COMMAND]

For example `weft goroutine 7 bt full`, or `weft goroutine 7 frame apply level 4 print x`.
COMMAND must not resume the program or call a function in it."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        wanted, _, command = argument.partition(" ")
        if not wanted:
            raise gdb.GdbError("Usage: weft goroutine ID|RUNTIME.ID|NAME [COMMAND]")
        goroutine = find_goroutine(wanted)
        gdb.write(goroutine.describe() + "\n")
        if goroutine.state == NEW:
            return
        with selection_kept():
            # Its state changes a little before or after a switch, so the threads have the say.
            if select_thread_on(goroutine.stack()):
                gdb.write(f"on thread {gdb.selected_thread().num}\n")
                gdb.execute(command or "backtrace")
                return
            with Graft(goroutine.fiber_word(goroutine.layout.fiber_saved_frame)).in_place():
                gdb.execute(command or "backtrace")


class WriteCore(gdb.Command):
    """Write a core file of a local process, with every goroutine's stack and no untouched page.
Usage: weft gcore FILE

gdb's own gcore gives up on a mapping at its first guard, or writes out each whole stack."""

    def invoke(self, argument: str, from_tty: bool) -> None:
        arguments = gdb.string_to_argv(argument)
        if len(arguments) != 1:
            raise gdb.GdbError("Usage: weft gcore FILE")
        path = os.path.expanduser(arguments[0])
        inferior = gdb.selected_inferior()
        if inferior.connection is None or inferior.connection.type != "native":
            raise gdb.GdbError("This needs a live process on this machine.")
        try:
            with weft_core_file.memory_left_out(inferior.pid):
                gdb.execute(f"generate-core-file {path}", to_string=True)
            size = weft_core_file.add_memory(path, inferior.pid)
        except OSError as error:
            raise gdb.GdbError(f"Cannot write {path}: {error}") from None
        gdb.write(f"Saved {path}, with {size >> 20} MiB of memory.\n")


class Prefix(gdb.Command):
    """Look at weft's goroutines."""


Prefix("weft", gdb.COMMAND_STACK, gdb.COMPLETE_NONE, True)
ListGoroutines("weft goroutines", gdb.COMMAND_STACK, gdb.COMPLETE_NONE)
ShowGoroutine("weft goroutine", gdb.COMMAND_STACK, gdb.COMPLETE_NONE)
WriteCore("weft gcore", gdb.COMMAND_FILES, gdb.COMPLETE_FILENAME)
