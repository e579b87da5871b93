"""What weft sets out to reach, and whether this run did."""

import statistics
from collections.abc import Iterator, Sequence

from . import kv_suite, prompt_suite, queue_suite
from .program_suite import PROGRAMS
from .results import Results, Target
from .runtime_suite import THROUGHPUT
from .stats import Spread, geometric_mean
from .turns import case_name

# The most that weft's figure over Go's may be, with 2 Ps.
_OVER_GO = {
    **dict.fromkeys(THROUGHPUT, 0.5),
    "pingpong": 0.33, "yield": 0.33, "blocked": 1.5, "declared": 0.5, "hogs": 1.0,
}
_PROGRAMS_OVER_GO = {
    **dict.fromkeys(PROGRAMS, 1.0), "relay": 0.6, "readers": 0.6, "scatter": 0.65, "halves": 0.65,
}

# For each section, what it measures and the most that weft's figure over oneTBB's may be.
_LEVEL = dict.fromkeys(("lopsided", "sort", "phases", "for_tiny", "for_uneven"), 1.05)
_OVER_TBB = (
    ("recursions", "time", {"empty_async": 0.8, "empty_group": 2.0, **_LEVEL}),
    ("recursions/cpu", "CPU time", _LEVEL),
    ("recursions/memory", "peak memory", {"empty_async": 2.0, "empty_group": 3.0}),
)

# A claim, the section, workload and Ps that show it, and its limit.
_COSTS = (
    ("Bytes for a parked goroutine", "go", "parked", 2, 5300),
    ("Bytes for a goroutine not yet started", "costs", "unstarted", 1, 192),
    ("Time to park each, of a million over of 100,000", "costs", "growth", 1, 1.5),
    ("CPU-bound work, preempted over not", "costs", "preemption", 1, 1.03),
    ("Percent of a core for an idle runtime", "costs", "idle", 1, 0.1),
    ("Ms for 100 round trips beside a loop on a Mutex", "inputs", "own_mutex", 1, 3),
    ("Ms for a thread's message, beside 500 jobs", "inputs", "outside_send", 2, 3),
    ("Ms late at worst, beside 1,000 blocking calls", "inputs", "blocking_burst", 2, 5),
    ("A yielder's time in a flood, over its fair share", "inputs", "flood", 1, 1),
)


def judge(results: Results) -> list[Target]:
    suites = (prompt_suite.judge, queue_suite.judge, kv_suite.judge)
    groups = (_workloads, _programs, _recursions, _costs, *suites)
    return [target for group in groups for target in group(results)]


def _over(results: Results, peer: str, section: str, workload: str, procs: int) -> Spread | None:
    case = results.case(section, case_name(workload, procs))
    return case.ratio(peer) if case else None


def _speed(results: Results, section: str, workloads: Sequence[str], procs: int) -> Spread | None:
    """How many times as fast as Go weft is, if every one of the workloads was measured."""
    ratios = [ratio for each in workloads if (ratio := _over(results, "Go", section, each, procs))]
    if len(ratios) < len(workloads):
        return None
    mean = geometric_mean(ratios)
    return Spread(1 / mean.median, 1 / mean.high, 1 / mean.low)


def _workloads(results: Results) -> Iterator[Target]:
    for procs, ps, least in ((2, "2 Ps", 4), (1, "1 P", 2)):
        speed = _speed(results, "go", THROUGHPUT, procs)
        claim = f"Times as fast as Go: geometric mean of nine, {ps}"
        yield Target(claim, least, speed, at_least=True)
    for workload, limit in _OVER_GO.items():
        ratio = _over(results, "Go", "go", workload, 2)
        yield Target(f"{workload}: weft over Go, 2 Ps", limit, ratio)


def _programs(results: Results) -> Iterator[Target]:
    # What the mean would be with every program just at its own target.
    least = round(1 / statistics.geometric_mean(_PROGRAMS_OVER_GO.values()), 2)
    speed = _speed(results, "programs", PROGRAMS, 2)
    claim = "Times as fast as Go: geometric mean of eight programs, 2 Ps"
    yield Target(claim, least, speed, at_least=True)
    for program, limit in _PROGRAMS_OVER_GO.items():
        ratio = _over(results, "Go", "programs", program, 2)
        yield Target(f"{program}: weft over Go, 2 Ps", limit, ratio)


def _recursions(results: Results) -> Iterator[Target]:
    for section, measured, limits in _OVER_TBB:
        for recursion, limit in limits.items():
            ratio = _over(results, "oneTBB", section, recursion, 2)
            yield Target(f"{recursion}: {measured} over oneTBB's, 2 Ps", limit, ratio)


def _costs(results: Results) -> Iterator[Target]:
    for claim, section, workload, procs, limit in _COSTS:
        case = results.case(section, case_name(workload, procs))
        yield Target(claim, limit, case.figure("weft") if case else None)
