#!/usr/bin/env python3
"""Puts one keep-alive responder under wrk on loopback: in weft, in Go, and on plain threads."""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from driver import table  # noqa: E402
from driver.process import ROOT, cpu_seconds, progress, tool  # noqa: E402
from driver.results import BenchError, Case, Results, Section, Target  # noqa: E402

HANDLER_MS = 50
MANY = 10_000
SPARE_DESCRIPTORS = 100

# Gives wrk's figures unrounded, on a last line.
REPORT_SCRIPT = """
done = function(summary, latency)
  local e = summary.errors
  io.write(string.format("%d %d %d %d %d\\n", summary.requests, summary.duration,
    latency:percentile(50), latency:percentile(99), e.connect + e.read + e.write + e.status))
end
"""


class TooFewDescriptors(Exception):
    """A limit of this machine, and no fault of a server's."""


@dataclass(frozen=True)
class Load:
    connections: int
    seconds: int
    rounds: int = 1
    handler_ms: int = 0


@dataclass(frozen=True)
class Sample:
    """One run of wrk against a fresh server."""

    rate: float
    p50: float
    p99: float
    cpu: float
    threads: float
    memory: float


# For each field of Sample, its name in a table and its unit.
FIGURES = {
    "rate": ("throughput", "requests/s"),
    "p50": ("median latency", "ms"),
    "p99": ("p99 latency", "ms"),
    "cpu": ("server CPU", "us a request"),
    "threads": ("threads", "peak"),
    "memory": ("memory", "MiB, peak resident"),
}


def installer(script: str) -> str | None:
    return tool("bash", "-c", f"source tools/install.sh\n{script}")


def build(folder: Path, results: Results) -> dict[str, Path]:
    """Puts the responders in `folder`, safe from later builds."""
    progress("building the responders")
    bazel = [str(ROOT / "run"), "bazel"]
    built = None
    if tool(*bazel, "build", "--config=opt", "--show_result=0", "//bench/net:all") is not None:
        built = tool(*bazel, "info", "--config=opt", "--ui_event_filters=-info", "bazel-bin")
    if built is None:
        raise BenchError("the build of the responders failed")
    programs = {
        name: Path(shutil.copy(Path(built, "bench/net", program), folder))
        for name, program in [("weft", "weft_responder"), ("threads", "thread_responder")]
    }

    go = installer("need_go && command -v go")
    if go is None:
        results.notices.append("The Go responder is skipped: it needs Go 1.26, or micromamba.")
        return programs
    programs["Go"] = twin = folder / "go_responder"
    if tool(go, "build", "-C", "bench/net/go", "-buildvcs=false", "-o", str(twin)) is None:
        raise BenchError("the build of the Go responder failed")
    results.machine["Go"] = tool(go, "env", "GOVERSION") or "unknown"
    return programs


def status_field(pid: int, name: str) -> int:
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(f"{name}:"):
            return int(line.split()[1])
    raise BenchError("the server has ended")


def drive(pid: int, address: str, load: Load, script: Path) -> Sample:
    command = ["wrk", "-t1", f"-c{load.connections}", f"-d{load.seconds}s", "--timeout=10s"]
    command += ["-s", str(script), f"http://{address}/"]
    threads = 0
    give_up = time.monotonic() + load.seconds + 30
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as wrk:
        try:
            while wrk.poll() is None and time.monotonic() < give_up:
                threads = max(threads, status_field(pid, "Threads"))
                time.sleep(0.1)
        finally:
            wrk.kill()
        report = wrk.communicate()[0]
    if wrk.returncode != 0:
        raise BenchError("wrk failed")
    requests, microseconds, p50, p99, errors = map(int, report.splitlines()[-1].split())
    if errors or not requests:
        raise BenchError(f"wrk had {requests} responses and {errors} errors")
    return Sample(
        rate=requests / microseconds * 1e6,
        p50=p50 / 1e3,
        p99=p99 / 1e3,
        cpu=cpu_seconds(pid) / requests * 1e6,
        threads=threads,
        memory=status_field(pid, "VmHWM") / 1024,
    )


@dataclass(frozen=True)
class Bench:
    programs: Mapping[str, Path]
    script: Path
    results: Results

    def sample(self, subject: str, load: Load) -> Sample:
        if load.connections + SPARE_DESCRIPTORS > resource.getrlimit(resource.RLIMIT_NOFILE)[0]:
            raise TooFewDescriptors("ulimit -n is too low")
        with subprocess.Popen(
            [str(self.programs[subject]), str(load.handler_ms)],
            env={**os.environ, "WEFT_MAXPROCS": "1", "GOMAXPROCS": "1"},
            stdout=subprocess.PIPE,
            text=True,
        ) as server:
            try:
                address = server.stdout.readline().strip() if server.stdout else ""
                if not address.startswith("127.0.0.1:"):
                    raise BenchError("the server did not start")
                return drive(server.pid, address, load, self.script)
            finally:
                server.kill()

    def compare(self, load: Load, subjects: Sequence[str], figures: Sequence[str]) -> list[Case]:
        """A case for each figure. The subjects take turns, in an order that flips each round."""
        progress(f"net: {load.connections:,} connections, handler of {load.handler_ms} ms")
        samples: dict[str, list[Sample]] = {name: [] for name in subjects if name in self.programs}
        missing: dict[str, str] = {}
        for round_number in range(load.rounds):
            for name in list(samples)[:: -1 if round_number % 2 else 1]:
                try:
                    samples[name].append(self.sample(name, load))
                except (BenchError, TooFewDescriptors) as error:
                    del samples[name]
                    missing[name] = str(error)
                    if name == "weft" and isinstance(error, BenchError):
                        self.results.errors.append(f"net, {load.connections} connections: {error}")
        if "weft" in missing:  # Ratios would put a peer in its place.
            samples.clear()
        return [
            Case(
                name=f"{FIGURES[figure][0]}, {load.connections:,} connections",
                unit=FIGURES[figure][1],
                samples={who: [getattr(s, figure) for s in runs] for who, runs in samples.items()},
                higher_is_better=figure == "rate",
                missing=missing,
            )
            for figure in figures
        ]


def measure_responder(bench: Bench, quick: bool) -> None:
    figures = ["rate", "p99", "cpu", "threads", "memory"]
    subjects = ["weft", "Go"]
    few = bench.compare(Load(100, 1, 2) if quick else Load(100, 1, 31), subjects, figures)
    many = bench.compare(Load(MANY, 2) if quick else Load(MANY, 4, 2), subjects, figures)
    about = "One P each, and wrk on one thread. If wrk is the limit, server CPU shows the margin."
    bench.results.sections.append(Section("net", "Keep-alive responder", about, cases=few + many))
    bench.results.targets += [
        Target("responder: requests a second over Go's", 1, few[0].ratio("Go"), at_least=True),
        Target("responder: p99 latency over Go's", 1, few[1].ratio("Go")),
        Target(f"responder: threads for {MANY:,} connections", 31, many[3].figure("weft")),
    ]


def measure_littles_law(bench: Bench, quick: bool) -> None:
    about = (
        f"Each request waits {HANDLER_MS} ms, so throughput is the connections divided by that"
        " until the CPU runs out. weft has one P; its peer has a thread for each connection."
    )
    section = Section("littles_law", "Little's law", about)
    plan = {10: 1, 100: 1, 1000: 1} if quick else {10: 3, 100: 3, 1000: 4, MANY: 8}
    for connections, seconds in plan.items():
        load = Load(connections, seconds, handler_ms=HANDLER_MS)
        cases = bench.compare(load, ["weft", "threads"], ["rate", "p50", "p99", "memory"])
        cases[0].note = f"ideal {connections * 1000 // HANDLER_MS:,}"
        section.cases += cases
    bench.results.sections.append(section)


def measure(quick: bool) -> Results:
    results = Results(quick=quick)
    if installer("need_apt wrk && command -v wrk") is None:
        results.notices.append("The network figures are skipped: they need wrk.")
        return results
    most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(build(Path(folder), results), Path(folder, "report.lua"), results)
        bench.script.write_text(REPORT_SCRIPT)
        measure_responder(bench, quick)
        measure_littles_law(bench, quick)
    return results


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="fewer and shorter runs")
    parser.add_argument(
        "--json",
        nargs="?",
        const="-",
        metavar="FILE",
        help="write the raw results to FILE, or with no FILE print them in place of the table",
    )
    arguments = parser.parse_args()
    try:
        results = measure(arguments.quick)
        if arguments.json == "-":
            print(results.to_json(), end="")
            return 0  # The reader finds any errors in it.
        print(table.render(results))
        if arguments.json:
            Path(arguments.json).write_text(results.to_json())
    except (BenchError, OSError) as error:
        print(f"net_bench: {error}", file=sys.stderr)
        return 1
    return 1 if results.errors else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
