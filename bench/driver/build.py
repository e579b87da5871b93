"""Installs and builds the programs that a run needs, and no others."""

import shutil
from collections.abc import Collection
from pathlib import Path

from .process import ROOT, progress, tool
from .results import BenchError, Results

_TARGETS = {
    "weft": "bench/workloads:workloads",
    "costs": "bench/workloads:costs",
    "prompt": "bench/prompt:prompt",
    "inputs": "bench/prompt:inputs",
    "Boost.Fiber": "bench/workloads:on_boost_fiber",
    "threads": "bench/workloads:on_threads",
    "Chase-Lev": "bench/designs:chase_lev",
    "one queue": "bench/designs:one_queue",
    "queues": "bench/queues:queue_bench",
}

_BOOST_VERSION = """need_apt g++ libboost-fiber-dev
printf '#include <boost/fiber/detail/config.hpp>\\n#include <boost/version.hpp>\\nBOOST_VERSION' |
  c++ -E -P -x c++ - 2>/dev/null"""


def build(names: Collection[str], folder: Path, results: Results) -> dict[str, Path]:
    """Puts the programs in `folder`, safe from later builds. An absent peer gets a notice."""
    wanted = set(names)
    programs = {}
    if "Go" in wanted:
        if _build_go(folder / "go", results):
            programs["Go"] = folder / "go"
        else:
            results.notices.append("Go is skipped: it needs Go 1.26 on PATH, or micromamba.")
    if "Boost.Fiber" in wanted and not _find_boost(results):
        wanted.remove("Boost.Fiber")
        results.notices.append("Boost.Fiber is skipped: it needs libboost-fiber-dev.")

    targets = {name: target for name, target in _TARGETS.items() if name in wanted}
    if not targets:
        return programs
    flags = ["--config=opt"]
    if "queues" in wanted:
        flags += (tool(str(ROOT / "bench/queues/peers"), "--install") or "").split()
    progress("building " + ", ".join(targets))
    _bazel("build", "--show_result=0", *flags, *(f"//{target}" for target in targets.values()))
    built = Path(_bazel("info", "--ui_event_filters=-info", *flags, "bazel-bin"))
    for name, target in targets.items():
        programs[name] = Path(shutil.copy(built / target.replace(":", "/"), folder))
    return programs


def _bazel(*arguments: str) -> str:
    output = tool(str(ROOT / "run"), "bazel", *arguments)
    if output is None:
        raise BenchError("the build failed")
    return output


def _with_installer(script: str, *arguments: str) -> str | None:
    return tool("bash", "-c", f"source tools/install.sh\n{script}", "bash", *arguments)


def _build_go(program: Path, results: Results) -> bool:
    go = _with_installer("need_go && command -v go")
    if go is None:
        return False
    progress("building the Go twins")
    if tool(go, "build", "-C", "bench/workloads/go", "-buildvcs=false", "-o", str(program)) is None:
        raise BenchError("the build of the Go twins failed")
    results.machine["Go"] = tool(go, "env", "GOVERSION") or "unknown"
    return True


def _find_boost(results: Results) -> bool:
    preprocessed = _with_installer(_BOOST_VERSION)
    if preprocessed is None:
        return False
    version = int(preprocessed.split()[-1])
    results.machine["Boost"] = f"{version // 100_000}.{version // 100 % 1000}"
    return True
