"""The command line: chooses the jobs, runs them, and reports."""

import argparse
import itertools
import os
import re
import signal
import sys
import tempfile
from collections.abc import Sequence
from datetime import datetime, timezone
from pathlib import Path

from . import compare, machine, page, table, targets
from . import kv_suite, net_suite, program_suite, prompt_suite, queue_suite
from . import runtime_suite, scaling_suite
from .build import build
from .job import Job, Run
from .process import ROOT, progress
from .results import BenchError, Results, load

_ROUNDS = 7
_QUICK_ROUNDS = 3


def main(argv: Sequence[str]) -> int:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    arguments = _parser().parse_args(argv)
    try:
        if arguments.compare:
            print(compare.render(*map(load, arguments.compare)))
        elif arguments.report:
            results = load(arguments.report)
            _report(results, new_folder(arguments, results))
        elif arguments.list:
            print("\n".join(job.name for job in choose(arguments.filter, bool(arguments.queues))))
        else:
            return _benchmark(arguments)
        return 0
    except (BenchError, OSError) as error:
        print(f"./run bench: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="./run bench",
        description="Measures weft beside its peers, in about 25 minutes once built.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--quick", action="store_true", help="small sizes and three rounds: only a rough guide")
    add("--filter", default="", metavar="REGEX", help="only the jobs in whose name this is found")
    add("--rounds", type=_positive, metavar="N", help=f"turns for each subject (default {_ROUNDS})")
    add("--out", type=Path, metavar="DIR", help="a new or empty folder for the results")
    # For weft_queue_benchmark: only the queue jobs, on a program that is built already.
    add("--queues", type=Path, help=argparse.SUPPRESS)
    instead = parser.add_mutually_exclusive_group().add_argument
    instead("--list", action="store_true", help="print the names of the jobs")
    instead("--compare", type=Path, nargs=2, metavar=("A.json", "B.json"), help="what changed")
    instead("--report", type=Path, metavar="A.json", help="the table and page of an earlier run")
    return parser


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def choose(pattern: str, only_queues: bool = False) -> list[Job]:
    try:
        wanted = re.compile(pattern)
    except re.error as error:
        raise BenchError(f"--filter {pattern!r} is not a regular expression: {error}") from error
    suites = (
        runtime_suite, program_suite, prompt_suite, scaling_suite, queue_suite, net_suite, kv_suite
    )
    known = queue_suite.jobs() if only_queues else [job for s in suites for job in s.jobs()]
    jobs = [job for job in known if wanted.search(job.name)]
    if not jobs:
        raise BenchError(f"--filter {pattern!r} matches no job; --list prints their names")
    return jobs


def new_folder(arguments: argparse.Namespace, results: Results) -> Path:
    """Makes a folder for results. One that holds anything is never used."""
    chosen: Path | None = arguments.out
    if chosen is not None:
        if chosen.exists() and (not chosen.is_dir() or any(chosen.iterdir())):
            raise BenchError(f"{chosen} already exists: give --out a new or empty folder")
        chosen.mkdir(parents=True, exist_ok=True)
        return chosen
    stem = datetime.now().strftime("%Y-%m-%d-%H%M%S") + ("-quick" if results.quick else "")
    names = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(2)))
    parent = Path.cwd() / "queue-results" if arguments.queues else ROOT / "bench/results"
    folder = next(path for name in names if not (path := parent / name).exists())
    folder.mkdir(parents=True)
    return folder


def _benchmark(arguments: argparse.Namespace) -> int:
    jobs = choose(arguments.filter, bool(arguments.queues))
    rounds = arguments.rounds or (_QUICK_ROUNDS if arguments.quick else _ROUNDS)
    started = datetime.now(timezone.utc).isoformat(timespec="seconds")
    results = Results(started=started, quick=arguments.quick)
    folder = new_folder(arguments, results)
    results.notices += machine.cautions(len(machine.usable_cpus()), os.getloadavg()[0])
    if arguments.quick or rounds < _ROUNDS:
        results.notices.append(f"Only a guide: targets are for full sizes and {_ROUNDS} rounds.")

    with tempfile.TemporaryDirectory(prefix="weft-bench-") as scratch:
        if arguments.queues:
            programs = {"queues": arguments.queues}
        else:
            needed = {name for job in jobs for name in job.programs}
            programs = build(needed, Path(scratch), results)
        results.machine = {**machine.describe(), **results.machine, "Rounds": str(rounds)}
        perform(jobs, Run(programs, rounds, arguments.quick, results))
    results.targets[:0] = (queue_suite.judge if arguments.queues else targets.judge)(results)
    _report(results, folder)
    return 1 if results.errors else 0


def perform(jobs: Sequence[Job], run: Run) -> None:
    """Neither a failure nor Ctrl-C loses what has been measured."""
    for index, job in enumerate(jobs, 1):
        try:
            progress(f"{index}/{len(jobs)} {job.name}")
            job.perform(run)
        except BenchError as error:
            progress(f"ERROR: {error}")
            run.results.errors.append(f"{job.name}: {error}")
        except KeyboardInterrupt:
            run.results.errors.append(f"interrupted at {job.name}")
            return


def _report(results: Results, folder: Path) -> None:
    for name, render in (("results.json", Results.to_json), ("report.html", page.render)):
        with open(folder / name, "x", encoding="utf-8") as file:
            file.write(render(results))
    print(table.render(results))
    print(f"\nWrote {folder / 'results.json'} and {folder / 'report.html'}")
