"""What weft sets out to reach, and whether this run did."""

from collections.abc import Iterator

from . import prompt_suite
from .queue_suite import DUELS, duel_case
from .results import Results, Target
from .runtime_suite import THROUGHPUT, case_name
from .stats import Spread, geometric_mean

# The most that weft's figure over Go's may be, with 2 Ps.
_OVER_GO = {
    **dict.fromkeys(THROUGHPUT, 0.5),
    "pingpong": 0.33, "yield": 0.33, "blocked": 1.5, "declared": 0.5, "hogs": 1.0,
}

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
    return [*_beside_go(results), *_costs(results), *prompt_suite.judge(results), *_queues(results)]


def _over_go(results: Results, workload: str) -> Spread | None:
    case = results.case("go", case_name(workload, 2))
    return case.ratio("Go") if case else None


def _beside_go(results: Results) -> Iterator[Target]:
    ratios = [ratio for workload in THROUGHPUT if (ratio := _over_go(results, workload))]
    mean = geometric_mean(ratios) if len(ratios) == len(THROUGHPUT) else None
    speed = Spread(1 / mean.median, 1 / mean.high, 1 / mean.low) if mean else None
    yield Target("Times as fast as Go: geometric mean of nine, 2 Ps", 4, speed, at_least=True)
    for workload, limit in _OVER_GO.items():
        yield Target(f"{workload}: weft over Go, 2 Ps", limit, _over_go(results, workload))


def _costs(results: Results) -> Iterator[Target]:
    for claim, section, workload, procs, limit in _COSTS:
        case = results.case(section, case_name(workload, procs))
        yield Target(claim, limit, case.figure("weft") if case else None)


def _queues(results: Results) -> Iterator[Target]:
    for duel in DUELS:
        case = duel_case(results, duel)
        yield Target(duel.claim, duel.limit, case.ratio("peer") if case else None)
