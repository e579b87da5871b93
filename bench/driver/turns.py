"""Subjects take turns at a workload, each in a fresh process. harness.h defines what they print."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .process import measure
from .results import BenchError, Case

QUICK_DIVISOR = 20

_PEERS = ("Go", "oneTBB", "Boost.Fiber", "threads")  # A failure of any other subject is an error.
_PRONE_TO_HANG = ("Boost.Fiber", "threads")
_TUNING = ("GOGC", "GOMEMLIMIT", "GODEBUG")

_NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]\d+)?"
_LINE = re.compile(rf"(\w+) ({_NUMBER}) (\S+) checksum=(-?\d+)((?: \w+={_NUMBER})*)\n")


@dataclass(frozen=True)
class Reading:
    figure: float
    unit: str
    checksum: int
    extras: dict[str, float]

    def extra(self, key: str) -> float:
        if key not in self.extras:
            raise BenchError(f"the output lacks {key}")
        return self.extras[key]


@dataclass
class Turns:
    """What each subject gave in each round."""

    name: str
    note: str
    readings: dict[str, list[Reading]]
    missing: dict[str, str] = field(default_factory=dict)

    def case(self) -> Case:
        """The main figure."""
        samples = {who: [each.figure for each in own] for who, own in self.readings.items()}
        unit = next(iter(self.readings.values()))[0].unit
        return Case(self.name, unit, samples, note=self.note, missing=dict(self.missing))

    def case_of(self, key: str, unit: str | None = None, per: float = 1) -> Case:
        """An extra figure, divided by `per`. By default it has the main figure's unit."""
        case = self.case()
        case.unit = unit or case.unit
        for who, own in self.readings.items():
            case.samples[who] = [each.extra(key) / per for each in own]
        return case


def case_name(workload: str, procs: int) -> str:
    return f"{workload}/procs:{procs}"


def environment_for(procs: int) -> dict[str, str]:
    environment = {key: value for key, value in os.environ.items() if key not in _TUNING}
    environment["WEFT_MAXPROCS"] = environment["GOMAXPROCS"] = str(procs)
    return environment


def in_turn(subjects: Iterable[str], round_index: int) -> list[str]:
    """The order alternates, so that nobody always follows the same program."""
    return list(subjects)[:: -1 if round_index % 2 else 1]


def parse_reading(output: str, workload: str) -> Reading:
    found = _LINE.fullmatch(output)
    if found is None or found[1] != workload:
        raise BenchError(f"unexpected output {output[:80]!r}")
    extras = {key: float(value) for key, value in re.findall(r"(\w+)=(\S+)", found[5])}
    return Reading(float(found[2]), found[3], int(found[4]), extras)


def take_turns(
    programs: Mapping[str, Path], workload: str, procs: int, divisor: int, rounds: int
) -> Turns:
    """A peer that fails is dropped. Raises if weft fails, or if any two checksums differ."""
    environment = environment_for(procs)
    note = f"1/{divisor} size" if divisor > 1 else ""
    turns = Turns(case_name(workload, procs), note, {name: [] for name in programs})
    checksums: dict[int, str] = {}
    for index in range(rounds):
        for name in in_turn(turns.readings, index):
            command = [str(programs[name]), workload, str(divisor)]
            timeout = 5 if name in _PRONE_TO_HANG else 60
            try:
                reading = parse_reading(measure(command, timeout, environment), workload)
            except BenchError as error:
                if name not in _PEERS:
                    raise BenchError(f"{name}: {error}") from error
                del turns.readings[name]
                turns.missing[name] = str(error)
                continue
            checksums.setdefault(reading.checksum, name)
            if len(checksums) > 1:
                found = ", ".join(f"{who} gave {number}" for number, who in checksums.items())
                raise BenchError(f"the checksums differ: {found}")
            turns.readings[name].append(reading)
    return turns
