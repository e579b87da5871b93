"""The network figures. Their script prints a result file, which joins this run's."""

import sys

from .job import Job, Run
from .process import ROOT, measure
from .results import parse

_SCRIPT = ROOT / "bench/net/net_bench.py"
_TIMEOUT_SECONDS = 1200  # It builds its own servers first.


def jobs() -> list[Job]:
    return [Job("net", (), _perform)] if _SCRIPT.exists() else []


def _perform(run: Run) -> None:
    command = [sys.executable, "-B", str(_SCRIPT), "--json", *(["--quick"] if run.quick else [])]
    part = parse(measure(command, _TIMEOUT_SECONDS, show_messages=True), "its output")
    run.results.machine.update(part.machine)
    run.results.notices += part.notices
    run.results.errors += part.errors
    run.results.targets += part.targets
    run.results.sections += part.sections
