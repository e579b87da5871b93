"""Promptness: how late each probe is beside each load, in weft, in Go and on a plain thread."""

import functools
import json
from collections.abc import Iterator
from pathlib import Path

from .job import Job, Run
from .process import measure
from .results import BenchError, Case, Results, Section, Target
from .stats import spread
from .turns import environment_for, in_turn

LOADS = ("yielders", "jobs", "tasks", "loops", "declared", "undeclared", "pipeline")
PROBES = ("timer", "socket", "connection", "wake", "go")

_GO_PROBES = ("timer", "socket", "connection")
_FLOOR = "plain thread"
_WINDOW_MS = 500
_QUICK_WINDOW_MS = 150
_TIMEOUT_SECONDS = 60

_DELAYS = Section(
    "prompt",
    "Promptness",
    "A probe's delay beside a load, with 2 Ps: the 95th percentile, weighted by time. The plain "
    "thread sleeps in weft's process meanwhile. A delay as long as the window was cut off there. "
    "Go runs once, and has no plain thread to wake or start a goroutine from.",
)
_RATES = Section(
    "prompt-cost",
    "What a probe costs its load",
    "A load's throughput beside the timer probe, and alone.",
)


def jobs() -> list[Job]:
    delays = [
        Job(f"prompt/{load}/{probe}", ("prompt", "Go"), functools.partial(time_probe, load, probe))
        for load in LOADS
        for probe in PROBES
    ]
    rates = [
        Job(f"prompt-cost/{load}", ("prompt",), functools.partial(_time_load, load))
        for load in LOADS
    ]
    return delays + rates


def _read(program: Path, load: str, probe: str, run: Run, *fields: str) -> list[float]:
    window = _QUICK_WINDOW_MS if run.quick else _WINDOW_MS
    output = measure([str(program), load, probe, str(window)], _TIMEOUT_SECONDS, environment_for(2))
    try:
        reading = json.loads(output)
        return [float(reading[field]) for field in fields]
    except (ValueError, TypeError, KeyError) as error:
        raise BenchError(f"unexpected output {output[:80]!r}") from error


def time_probe(load: str, probe: str, run: Run) -> None:
    case = Case(f"{load}/{probe}", "ms", {"weft": [], _FLOOR: []})
    for _ in range(run.rounds):
        delay, floor = _read(run.programs["prompt"], load, probe, run, "delay", "floor")
        case.samples["weft"].append(delay)
        case.samples[_FLOOR].append(floor)
    if "Go" in run.programs and probe in _GO_PROBES:
        try:
            case.samples["Go"] = _read(run.programs["Go"], load, probe, run, "delay")
        except BenchError as error:
            case.missing["Go"] = str(error)
    run.add(_DELAYS, case)


def _time_load(load: str, run: Run) -> None:
    probes = {"with a probe": "timer", "alone": "none"}
    case = Case(load, "steps/s", {name: [] for name in probes}, higher_is_better=True)
    for index in range(run.rounds):
        for name in in_turn(probes, index):
            case.samples[name] += _read(run.programs["prompt"], load, probes[name], run, "rate")
    run.add(_RATES, case)


def judge(results: Results) -> Iterator[Target]:
    for load in LOADS:
        for probe in PROBES:
            case = results.case(_DELAYS.name, f"{load}/{probe}")
            rounds = zip(case.samples["weft"], case.samples[_FLOOR]) if case else []
            excess = spread([delay - 2 * floor for delay, floor in rounds])
            yield Target(f"{probe} beside {load}: ms over twice a plain thread's", 3, excess)
    for load in LOADS:
        case = results.case(_RATES.name, load)
        ratio = case.ratio("alone") if case else None
        yield Target(f"{load}: throughput with a probe over without", 0.95, ratio, at_least=True)
