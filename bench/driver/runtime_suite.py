"""The runtime's workloads: weft and its peers take turns, each in a fresh process."""

import contextlib
import functools
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from . import machine
from .job import Job, Run
from .process import measure
from .results import BenchError, Case, Section

THROUGHPUT = ("spawn", "skynet", "pingpong", "yield", "mpmc", "select", "sieve", "mutex", "timers")
INPUTS = {"own_mutex": 1, "outside_send": 2, "blocking_burst": 2, "flood": 1}  # With their Ps.

_QUICK_DIVISOR = 20
_MILLION_STACKS = ("parked", "growth")
_BYTES_FOR_A_MILLION = 7 << 30
_OURS = ("weft", "costs", "inputs", "Chase-Lev", "one queue")  # A failure of these is an error.
_PRONE_TO_HANG = ("Boost.Fiber", "threads")
_TUNING = ("GOGC", "GOMEMLIMIT", "GODEBUG")

_GO = Section("go", "Beside Go", "The workloads with default options. Targets are for 2 Ps.")
_BOOST = Section(
    "boost",
    "Beside Boost.Fiber",
    "Boost.Fiber steals work and has pooled stacks with no guard. It has no select, and it never "
    "finishes hogs, since it cannot preempt.",
)
_DESIGNS = Section(
    "designs",
    "Scheduler designs",
    "The same runtime on its ring with runnext (weft), on a Chase-Lev deque for each P, and on one "
    "locked queue for all, which is Go's old G-M design.",
)
_THREADS = Section(
    "threads",
    "Beside a thread for each task",
    "Both are confined to two CPUs. The sizes are those at which threads finish.",
)
_COSTS = Section("costs", "Costs of the runtime", "These have no twin.")
_INPUTS = Section("inputs", "Goroutines that are easily kept waiting", "These have no twin.")


@dataclass(frozen=True)
class Reading:
    figure: float
    unit: str
    checksum: int


@dataclass(frozen=True)
class Trial:
    section: Section
    subjects: tuple[str, ...]
    workload: str
    procs: int
    divisor: int = 1

    def name(self) -> str:
        return case_name(self.workload, self.procs)


def case_name(workload: str, procs: int) -> str:
    return f"{workload}/procs:{procs}"


def jobs() -> list[Job]:
    return [
        Job(f"{t.section.name}/{t.name()}", t.subjects, functools.partial(perform, t))
        for t in _trials()
    ]


def _trials() -> Iterator[Trial]:
    twinned = (*THROUGHPUT, "blocked", "declared", "hogs", "parked")
    for workload in twinned:
        yield Trial(_GO, ("weft", "Go"), workload, 2)
    for workload in twinned:
        divisor = {"sieve": 2, "blocked": 1, "hogs": 2, "parked": 20}.get(workload, 4)
        yield Trial(_GO, ("weft", "Go"), workload, 1, divisor)
    for workload in ("unstarted", "growth", "preemption", "idle"):
        yield Trial(_COSTS, ("costs",), workload, 1)
    for workload, procs in INPUTS.items():
        yield Trial(_INPUTS, ("inputs",), workload, procs)
    for procs in (2, 1):
        for workload in (*THROUGHPUT, "blocked", "parked"):
            if workload != "select":
                divisor = {"sieve": 3, "blocked": 25, "parked": 100}.get(workload, 10)
                yield Trial(_BOOST, ("weft", "Boost.Fiber"), workload, procs, divisor)
    for workload in THROUGHPUT:
        divisor = {"sieve": 3}.get(workload, 10)
        yield Trial(_DESIGNS, ("weft", "Chase-Lev", "one queue"), workload, 2, divisor)
    for workload in THROUGHPUT:
        divisor = {"sieve": 20, "spawn": 500, "skynet": 1000, "pingpong": 500}.get(workload, 50)
        yield Trial(_THREADS, ("weft", "threads"), workload, 2, divisor)


def parse_reading(output: str, workload: str) -> Reading:
    found = re.fullmatch(r"(\w+) (-?\d+(?:\.\d+)?(?:e[-+]\d+)?) (\S+) checksum=(-?\d+)\n", output)
    if found is None or found[1] != workload:
        raise BenchError(f"unexpected output {output[:80]!r}")
    return Reading(float(found[2]), found[3], int(found[4]))


def perform(trial: Trial, run: Run) -> None:
    divisor = max(trial.divisor, _QUICK_DIVISOR) if run.quick else trial.divisor
    rounds = run.rounds
    if trial.workload in _MILLION_STACKS and divisor == 1:
        rounds = 1  # Each takes many seconds.
        if machine.available_bytes() < _BYTES_FOR_A_MILLION:
            run.results.notices.append(f"{trial.name()} is skipped: it needs 7 GiB of memory.")
            return
    programs = {name: run.programs[name] for name in trial.subjects if name in run.programs}
    if len(programs) < len(trial.subjects) and trial.section is not _GO:
        return
    with _confined(trial.procs) if trial.section is _THREADS else contextlib.nullcontext():
        run.add(trial.section, take_turns(trial, programs, divisor, rounds))


def environment_for(procs: int) -> dict[str, str]:
    environment = {key: value for key, value in os.environ.items() if key not in _TUNING}
    environment["WEFT_MAXPROCS"] = environment["GOMAXPROCS"] = str(procs)
    return environment


def take_turns(trial: Trial, programs: dict[str, Path], divisor: int, rounds: int) -> Case:
    """A peer that fails is dropped. Raises if weft fails, or if any two checksums differ."""
    environment = environment_for(trial.procs)
    case = Case(trial.name(), "", {name: [] for name in programs})
    case.note = f"1/{divisor} size" if divisor > 1 else ""
    checksums: dict[int, str] = {}
    for index in range(rounds):
        # The order alternates, so that nobody always follows the same program.
        for name in list(case.samples)[:: -1 if index % 2 else 1]:
            command = [str(programs[name]), trial.workload, str(divisor)]
            timeout = 5 if name in _PRONE_TO_HANG else 60
            try:
                reading = parse_reading(measure(command, timeout, environment), trial.workload)
            except BenchError as error:
                if name in _OURS:
                    raise BenchError(f"{name}: {error}") from error
                del case.samples[name]
                case.missing[name] = str(error)
                continue
            checksums.setdefault(reading.checksum, name)
            if len(checksums) > 1:
                found = ", ".join(f"{who} gave {number}" for number, who in checksums.items())
                raise BenchError(f"the checksums differ: {found}")
            case.unit = reading.unit
            case.samples[name].append(reading.figure)
    if len(trial.subjects) == 1:
        case.samples = {"weft": case.samples[trial.subjects[0]]}
    return case


@contextlib.contextmanager
def _confined(cpus: int) -> Iterator[None]:
    """Children inherit this process's CPUs."""
    usable = machine.usable_cpus()
    os.sched_setaffinity(0, usable[:cpus])
    try:
        yield
    finally:
        os.sched_setaffinity(0, usable)
