"""The queue benchmark: runs it, and turns Google Benchmark's JSON into cases."""

import functools
import json
import math
from dataclasses import dataclass

from .job import Job, Run
from .process import measure
from .results import BenchError, Case, Results, Section

_MEASURES = {
    "owner": ("the owner alone", "One thread pushes depth items and pops them."),
    "steal": ("with thieves", "The other threads steal, and pause after each attempt."),
    "many_to_many": ("many to many", "Half the threads push, and half pop."),
    "pairs": ("push and pop", "Every thread pushes and then pops."),
    "fork_join": ("a pool on fork-join", "Binary trees, whose leaves are the jobs."),
    "fan_out": ("a pool on fan-out", "One job spawns all the others."),
    "frames": ("a pool on 16 ms frames", "A sleeping pool gets one burst in each frame."),
    "lines": (
        "writes to shared cache lines",
        "Counted in a model of the caches, so the same on any machine: writes to a line that is "
        "in another thread's cache, for each operation. These are what limits scaling.",
    ),
}

_DUELS = Section(
    "queues/duels",
    "Queues: the targets",
    "Each pair runs side by side, in a fresh process for each round.",
)


@dataclass(frozen=True)
class Duel:
    claim: str
    measure: str
    parameters: str
    ours: str
    peer: str
    limit: float = 1

    def runs(self) -> list[str]:
        return [f"{self.measure}/{design}/{self.parameters}" for design in (self.ours, self.peer)]


DUELS = (
    Duel("Chase-Lev over Taskflow, alone", "owner", "depth:200", "weft_chase_lev", "taskflow"),
    Duel(
        "Chase-Lev over Taskflow, with a thief",
        "steal", "threads:2/pause_ns:0", "weft_chase_lev", "taskflow",
    ),
    Duel("BlockQueue over a plain array", "owner", "depth:200", "weft_block", "plain_array", 2.5),
    *(
        Duel(
            f"GlobalQueue over {title}, {threads // 2} to {threads // 2}",
            "many_to_many", f"threads:{threads}", "weft_global", peer,
        )
        for peer, title in (("tbb", "TBB"), ("boost_lockfree", "Boost.Lockfree"))
        for threads in (2, 4)
    ),
)

# Fields of a run that Google Benchmark adds, or that the case already shows.
_NOT_COUNTERS = {
    "family_index", "per_family_instance_index", "repetitions", "repetition_index", "threads",
    "iterations", "real_time", "cpu_time", "oversubscribed",
}


@dataclass(frozen=True)
class Report:
    runs: dict[str, dict[str, float]]  # The numbers of each measure/design/parameters.
    notices: list[str]


def jobs() -> list[Job]:
    sweeps = [Job(f"queues/{m}", ("queues",), functools.partial(_sweep, m)) for m in _MEASURES]
    return [Job(_DUELS.name, ("queues",), _duels), *sweeps]


def duel_case(results: Results, duel: Duel) -> Case | None:
    return results.case(_DUELS.name, duel.claim)


def parse_report(text: str) -> Report:
    try:
        data = json.loads(text)
        runs = {}
        for run in data["benchmarks"]:
            name = run["name"].partition("/iterations:")[0]
            if run.get("error_occurred"):
                raise BenchError(f"{name}: {run['error_message']}")
            runs[name] = {
                key: float(value)
                for key, value in run.items()
                if type(value) in (int, float) and math.isfinite(value)
            }
        notices = []
        for key, value in data["context"].items():
            kind, _, design = key.partition("/")
            if kind == "skipped":
                notices.append(f"The queue {design} is skipped: it needs {value}.")
            elif kind == "caveat":
                notices.append(f"The queue {design} promises less: {value}.")
        return Report(runs, notices)
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise BenchError(f"cannot read queue_bench's output: {error!r}") from error


def sweep_cases(report: Report) -> list[Case]:
    """One case for each set of parameters, with the designs as its subjects."""
    cases: dict[str, Case] = {}
    for name, numbers in report.runs.items():
        kind, design, parameters = name.split("/", 2)
        figure, unit = "real_time", "ns/item"
        if kind == "lines":
            figure, unit = "invalidations_per_op", "writes/op"
        case = cases.setdefault(parameters, Case(parameters, unit))
        case.samples[design] = [numbers[figure]]
        case.counters[design] = {k: v for k, v in numbers.items() if k not in _NOT_COUNTERS}
        if numbers.get("oversubscribed"):
            case.note = "oversubscribed"
    return list(cases.values())


def _benchmark(run: Run, pattern: str, *flags: str) -> Report:
    command = [str(run.programs["queues"]), f"--benchmark_filter={pattern}", *flags]
    report = parse_report(measure([*command, "--benchmark_format=json"], timeout=300))
    run.results.notices += [text for text in report.notices if text not in run.results.notices]
    return report


def _sweep(kind: str, run: Run) -> None:
    title, about = _MEASURES[kind]
    section = Section(f"queues/{kind}", f"Queues: {title}", about, paired=False)
    for case in sweep_cases(_benchmark(run, f"^{kind}/", *(["--quick"] if run.quick else []))):
        run.add(section, case)


def _duels(run: Run) -> None:
    pattern = "^(" + "|".join(sorted({name for duel in DUELS for name in duel.runs()})) + ")/"
    flags = [f"--seconds={0.02 if run.quick else 0.15}", "--benchmark_enable_random_interleaving"]
    rounds = [_benchmark(run, pattern, *flags).runs for _ in range(run.rounds)]
    for duel in DUELS:
        if not all(name in rounds[0] for name in duel.runs()):
            continue
        ours, peer = ([runs[name]["real_time"] for runs in rounds] for name in duel.runs())
        case = Case(duel.claim, "ns/item", {"weft": ours, "peer": peer})
        if rounds[0][duel.runs()[0]].get("oversubscribed"):
            case.note = "oversubscribed"
        run.add(_DUELS, case)
