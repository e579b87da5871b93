"""What weft sets out to reach, and whether this run did."""

from collections.abc import Iterator

from .queue_suite import DUELS, duel_case
from .results import Results, Target
from .runtime_suite import THROUGHPUT, case_name
from .stats import Spread, geometric_mean

# The most that weft's figure over Go's may be, with 2 Ps.
_OVER_GO = {
    **dict.fromkeys(THROUGHPUT, 1.0),
    "spawn": 0.5, "pingpong": 0.33, "yield": 0.33, "mpmc": 0.8, "sieve": 0.5,
    "blocked": 1.5, "hogs": 1.0,
}

# A claim, the section, workload and Ps that show it, and its limit.
_COSTS = (
    ("Bytes for a parked goroutine", "go", "parked", 2, 5300),
    ("Bytes for a goroutine not yet started", "costs", "unstarted", 1, 192),
    ("Time to park each, of a million over of 100,000", "costs", "growth", 1, 1.5),
    ("CPU-bound work, preempted over not", "costs", "preemption", 1, 1.03),
    ("Percent of a core for an idle runtime", "costs", "idle", 1, 0.1),
)


def judge(results: Results) -> list[Target]:
    return [*_beside_go(results), *_costs(results), *_queues(results)]


def _over_go(results: Results, workload: str) -> Spread | None:
    case = results.case("go", case_name(workload, 2))
    return case.ratio("Go") if case else None


def _beside_go(results: Results) -> Iterator[Target]:
    ratios = [ratio for workload in THROUGHPUT if (ratio := _over_go(results, workload))]
    mean = geometric_mean(ratios) if len(ratios) == len(THROUGHPUT) else None
    speed = Spread(1 / mean.median, 1 / mean.high, 1 / mean.low) if mean else None
    yield Target("Times as fast as Go: geometric mean of nine, 2 Ps", 3, speed, at_least=True)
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
