"""The key-value example's CPU time under redis-benchmark, beside a twin in Go and redis-server."""

import functools
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .job import Job, Run
from .process import cpu_seconds, measure
from .results import BenchError, Case, Results, Section, Target
from .turns import case_name, environment_for, in_turn

# For each load, the requests in a pipeline, and how many SETs and how many GETs there are.
_LOADS = {"plain": (1, 80_000), "pipelined": (16, 640_000)}
_PROCS = (1, 2)
_SERVERS = {"weft": "kv_server", "Go": "Go kv", "Redis": "redis-server"}  # As build.py names them.
_LIMITS = {"Go": 1.0, "Redis": 1.25}
_TIMEOUT_SECONDS = 120

_SECTION = Section(
    "kv",
    "Key-value server",
    "The server's CPU time for each request, under redis-benchmark: SET and then GET, from 50 "
    "clients on 10,000 keys. Redis has one thread for them, whatever the Ps.",
)


def jobs() -> list[Job]:
    programs = (*_SERVERS.values(), "redis-benchmark")
    return [
        Job(f"kv/{case_name(load, procs)}", programs, functools.partial(_compare, load, procs))
        for load in _LOADS
        for procs in _PROCS
    ]


def _free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return str(holder.getsockname()[1])


def _sample(subject: str, load: str, procs: int, run: Run) -> float:
    """Microseconds for each request, of a fresh server."""
    program: Path = run.programs[_SERVERS[subject]]
    port = _free_port() if subject == "Redis" else ""
    flags = ["--listen=127.0.0.1:0"]
    if port:
        flags = ["--bind", "127.0.0.1", "--port", port, "--save", ""]
    depth, count = _LOADS[load]
    count //= 8 if run.quick else 1
    with subprocess.Popen(
        [str(program), *flags],
        cwd=run.programs["kv_server"].parent,  # Redis would load a dump that it found.
        env=environment_for(procs),
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            lines = server.stdout or ()
            ready = next((s for s in lines if "listening on " in s or "Ready to accept" in s), None)
            if ready is None:
                raise BenchError(f"{subject}'s server did not start")
            before = cpu_seconds(server.pid)
            command = [str(run.programs["redis-benchmark"]), "-q", "-t", "set,get", "-r", "10000"]
            command += ["-h", "127.0.0.1", "-p", port or ready.rpartition(":")[2].strip()]
            measure([*command, "-P", str(depth), "-n", str(count)], _TIMEOUT_SECONDS)
            return (cpu_seconds(server.pid) - before) / (2 * count) * 1e6
        finally:
            server.kill()


def _compare(load: str, procs: int, run: Run) -> None:
    if "redis-benchmark" not in run.programs:
        return
    subjects = [subject for subject, program in _SERVERS.items() if program in run.programs]
    case = Case(case_name(load, procs), "us a request", {subject: [] for subject in subjects})
    for index in range(run.rounds):
        for subject in in_turn(subjects, index):
            case.samples[subject].append(_sample(subject, load, procs, run))
    run.add(_SECTION, case)


def judge(results: Results) -> Iterator[Target]:
    for name in (case_name(load, procs) for load in _LOADS for procs in _PROCS):
        case = results.case(_SECTION.name, name)
        for peer, limit in _LIMITS.items():
            ratio = case.ratio(peer) if case else None
            yield Target(f"kv, {name}: CPU time over {peer}'s", limit, ratio)
