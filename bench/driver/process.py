"""Running other programs, and telling the user how far things are."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from .results import BenchError

ROOT = Path(__file__).resolve().parents[2]

_START = time.monotonic()
_GRACE_SECONDS = 3


class Timeout(BenchError):
    pass


def progress(message: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _START), 60)
    print(f"[{minutes:2}:{seconds:02}] {message}", file=sys.stderr, flush=True)


def tool(*command: str) -> str | None:
    """The output of a build or install step, or None if it fails. The user sees its messages."""
    try:
        done = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    except OSError:
        return None
    return done.stdout.strip() if done.returncode == 0 else None


def cpu_seconds(pid: int) -> float:
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(
    command: Sequence[str],
    timeout: float,
    environment: Mapping[str, str] | None = None,
    show_messages: bool = False,
) -> str:
    """The output of a fresh process. At the timeout it is ended, and so are its children."""
    try:
        child = subprocess.Popen(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=None if show_messages else subprocess.PIPE,
            text=True,
            errors="replace",
            preexec_fn=os.setpgrp,
        )
    except OSError as error:
        raise BenchError(f"cannot start {command[0]}: {error.strerror}") from error
    with child:
        try:
            output, messages = child.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise Timeout(f"did not finish in {timeout:g} s") from None
        finally:
            if child.returncode is None:
                _end_group(child)
    status = child.wait()
    if status == 0:
        return output
    ending = f"exit status {status}" if status > 0 else f"{signal.strsignal(-status)}"
    raise BenchError(": ".join([ending, *(messages or "").strip().splitlines()[-1:]]))


def _end_group(child: "subprocess.Popen[str]") -> None:
    with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(child.pid, signal.SIGTERM)
        child.wait(_GRACE_SECONDS)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
