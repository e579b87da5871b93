#!/usr/bin/env bash
# usage: tools/gdb/gdb_test.sh [SPECIMEN]
#
# Drives gdb over specimen.cc, first live and then from the core file that it wrote. With no
# argument it builds the specimen first, and also replays simulated.cc.
set -euo pipefail
# shellcheck source=tools/install.sh
source "$(dirname "${BASH_SOURCE[0]}")/../install.sh"
need_apt gdb

specimen=${1:-}
if [[ -z $specimen ]]; then
  "$WEFT_ROOT/run" bazel build --noshow_progress //tools/gdb:{simulated,specimen}
  specimen=$("$WEFT_ROOT/run" bazel info bazel-bin)/tools/gdb/specimen
fi
commands=$WEFT_ROOT/tools/gdb/weft.py
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PYTHONDONTWRITEBYTECODE=1

fail() {
  echo "FAILED: $1"
  cat "$scratch/log"
  exit 1
}

# debug ARGUMENT...
debug() {
  timeout 300 gdb -nx -batch -iex 'set debuginfod enabled off' -ex "source $commands" \
    "$specimen" "$@" >"$scratch/log" 2>&1 || fail "gdb $*"
}

# expect PATTERN, which may span lines.
expect() { grep -Pzq "$1" "$scratch/log" || fail "$mode: no match for $1"; }

frames='(#.*\n)*'
looks=(
  -ex 'weft goroutines "'
  -ex 'weft goroutines specimen.cc'
  -ex 'weft goroutine nobody'
  -ex 'weft goroutine waiter'
  -ex 'weft goroutine waiter backtrace full'
  -ex 'weft goroutine pinned'
  -ex 'weft goroutine spinner'
  -ex 'weft goroutine 1'
  -ex 'weft goroutine 1.1'
  -ex 'echo afterwards\n'
  -ex backtrace
)

check_looks() {
  expect '\n6 goroutines\n'
  expect '\n4006 goroutines\n'
  expect '2\.2 "late": not started, started at .*specimen.cc:\d+\n'
  expect '2 goroutines match 1;'
  expect 'There is no goroutine nobody'
  expect "\"waiter\": waiting on channel receive.*\n$frames#.*await_order.*\n#.*wait_tables"
  expect "\"waiter\".*\n$frames#.*weft_stack_start.*\n(?!Backtrace stopped)"
  expect "\"pinned\": waiting.*\n(on thread.*\n)?$frames#.*await_order.*\n#.*stay_pinned"
  expect "\"spinner\": running.*\non thread.*\n$frames#.*spin_for_ever"
  expect "1\.1 \"main\": running.*\non thread.*\n$frames#.*stop_for_gdb"
  expect "afterwards\n$frames#.*stop_for_gdb"
  ! grep -E 'Python Exception|Traceback' "$scratch/log" || fail "$mode: a command crashed"
}

mode=live
debug -ex run -ex "weft gcore $scratch/core" "${looks[@]}"
check_looks

mode=core
debug "$scratch/core" "${looks[@]}"
check_looks

# One page of each stack is in use. A file system without holes cannot show the saving.
truncate -s 1M "$scratch/hole"
if (($(du -k "$scratch/hole" | cut -f1) < 1024)); then
  kibibytes=$(du -k "$scratch/core" | cut -f1)
  ((kibibytes < 400 * 1024)) || fail "the core file takes $kibibytes KiB"
fi

if (($# == 0)); then
  mode=simulation
  specimen=${specimen%/*}/simulated
  "$specimen" >"$scratch/log"
  "$specimen" | cmp -s - "$scratch/log" || fail "another process reported otherwise"
  replay=$(grep -o 'WEFT_SIM_REPLAY=.*' "$scratch/log") || fail "the race was not found"
  # The pause at a breakpoint outlasts the simulation's patience.
  debug -ex "set environment $replay" -ex 'break leave_early' -ex 'break weft_sim_failed' -ex run \
    -ex 'shell sleep 1' -ex continue -ex backtrace -ex continue
  expect "weft_sim_failed.*\n$frames#.*leave_early.*simulated.cc:\\d+"
  expect 'has met a fatal error: WaitGroup counter is negative'
fi
echo "the gdb commands work"
