"""Installs and builds the programs that a run needs, and no others."""

import re
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .process import ROOT, progress, tool
from .results import BenchError, Results

_TARGETS = {
    "weft": "bench/workloads:workloads",
    "programs": "bench/workloads:programs",
    "recursions": "bench/workloads:recursions",
    "costs": "bench/workloads:costs",
    "prompt": "bench/prompt:prompt",
    "inputs": "bench/prompt:inputs",
    "Boost.Fiber": "bench/workloads:on_boost_fiber",
    "oneTBB": "bench/workloads:recursions_on_tbb",
    "threads": "bench/workloads:on_threads",
    "Chase-Lev": "bench/designs:chase_lev",
    "one queue": "bench/designs:one_queue",
    "queues": "bench/queues:queue_bench",
    "scaling": "bench/scaling:scaling",
    "kv_server": "examples/kv_server:kv_server",
}

_GO_PROGRAMS = {"Go": "bench/workloads/go", "Go kv": "bench/kv"}

# Programs that are installed, and the call of tools/install.sh for each.
_TOOLS = {
    "redis-server": "need_tool redis-server redis-server",
    "redis-benchmark": "need_apt redis-tools",
}

# These have a hook on every memory access of theirs and of weft's, but not of the code that counts.
# The flags are those of counting/defs.bzl, and a macro by which the program knows.
_TRACED_TARGETS = {"traced scaling": "bench/scaling:scaling"}
_TRACED_FLAGS = (
    "--config=opt",
    "--platform_suffix=traced",
    r"--per_file_copt=\.cc$,-bench/counting@-O1,-fsanitize=thread,"
    "-U__SANITIZE_THREAD__,-Wno-unknown-warning-option,-Wno-tsan,-DWEFT_BENCH_TRACED",
)


@dataclass(frozen=True)
class _Library:
    """A peer that comes as a Debian package."""

    name: str  # In the description of the machine.
    package: str
    headers: tuple[str, ...]
    version: str  # A line from which the preprocessor makes its major and minor numbers.


_LIBRARIES = {
    "Boost.Fiber": _Library(
        "Boost",
        "libboost-fiber-dev",
        ("boost/fiber/detail/config.hpp", "boost/version.hpp"),
        "BOOST_LIB_VERSION",
    ),
    "oneTBB": _Library(
        "oneTBB", "libtbb-dev", ("oneapi/tbb/version.h",), "TBB_VERSION_MAJOR TBB_VERSION_MINOR"
    ),
}


def build(names: Collection[str], folder: Path, results: Results) -> dict[str, Path]:
    """Puts the programs in `folder`, safe from later builds. An absent peer gets a notice."""
    wanted = set(names)
    programs = {}
    for name in sorted(wanted & _GO_PROGRAMS.keys()):
        if _build_go(_GO_PROGRAMS[name], folder / name, results):
            programs[name] = folder / name
        else:
            results.notices.append(f"{name} is skipped: it needs Go 1.26 on PATH, or micromamba.")
    for name in sorted(wanted & _TOOLS.keys()):
        if path := _with_installer(f'{_TOOLS[name]} && command -v "$1"', name):
            programs[name] = Path(path)
            results.machine[name] = (tool(path, "--version") or "unknown").partition(" sha=")[0]
        else:
            results.notices.append(f"What needs {name} is skipped: it is not on PATH.")
    for peer, library in _LIBRARIES.items():
        if peer in wanted and not _find(library, results):
            wanted.remove(peer)
            results.notices.append(f"{peer} is skipped: it needs {library.package}.")

    flags = ["--config=opt"]
    if "queues" in wanted:
        flags += (tool(str(ROOT / "bench/queues/peers"), "--install") or "").split()
    programs |= _build_targets(_TARGETS, wanted, flags, folder)
    programs |= _build_targets(_TRACED_TARGETS, wanted, _TRACED_FLAGS, folder)
    return programs


def _build_targets(
    known: Mapping[str, str], wanted: Collection[str], flags: Sequence[str], folder: Path
) -> dict[str, Path]:
    targets = {name: target for name, target in known.items() if name in wanted}
    if not targets:
        return {}
    progress("building " + ", ".join(targets))
    _bazel("build", "--show_result=0", *flags, *(f"//{target}" for target in targets.values()))
    built = Path(_bazel("info", "--ui_event_filters=-info", *flags, "bazel-bin"))
    return {
        name: Path(shutil.copy(built / target.replace(":", "/"), folder / name))
        for name, target in targets.items()
    }


def _bazel(*arguments: str) -> str:
    output = tool(str(ROOT / "run"), "bazel", *arguments)
    if output is None:
        raise BenchError("the build failed")
    return output


def _with_installer(script: str, *arguments: str) -> str | None:
    return tool("bash", "-c", f"source tools/install.sh\n{script}", "bash", *arguments)


def _build_go(source: str, program: Path, results: Results) -> bool:
    go = _with_installer("need_go && command -v go")
    if go is None:
        return False
    progress("building the Go twins")
    if tool(go, "build", "-C", source, "-buildvcs=false", "-o", str(program)) is None:
        raise BenchError("the build of the Go twins failed")
    results.machine["Go"] = tool(go, "env", "GOVERSION") or "unknown"
    return True


def _find(library: _Library, results: Results) -> bool:
    source = "".join(f"#include <{header}>\n" for header in library.headers) + library.version
    script = 'need_apt g++ "$1"; c++ -E -P -x c++ - <<<"$2" 2>/dev/null'
    preprocessed = _with_installer(script, library.package, source)
    if preprocessed is None:
        return False
    results.machine[library.name] = ".".join(re.findall(r"\d+", preprocessed.splitlines()[-1]))
    return True
