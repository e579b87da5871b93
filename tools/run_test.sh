#!/usr/bin/env bash
# Tests what ./run decides to install and to run. Each test gets a machine of its own: a copy of
# the scripts, an empty cache, and a PATH of fakes that log their calls. Nothing is installed.
# shellcheck disable=SC2016 # The fakes' bodies are expanded when they run.
set -uo pipefail

source_root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
scratch=$(cd "$(mktemp -d)" && pwd -P)
trap 'rm -rf "$scratch"' EXIT

# fake NAME BODY [DIRECTORY]
fake() {
  local file=${3:-$machine/bin}/$1
  mkdir -p "$(dirname "$file")"
  printf '#!%s\necho "%s $*" >>"$MACHINE/log"\n%s\n' "$BASH" "$1" "$2" >"$file"
  chmod +x "$file"
}

# fake_bazel NAME VERSION [DIRECTORY]
fake_bazel() {
  fake "$1" 'case " $* " in
    *" --version "*) echo "bazel '"$2"'" ;;
    *" info "*) echo "$MACHINE/bazel-bin" ;;
    *) printf "[%s]" "$@" ;;
  esac' "${3:-}"
}

# Debian, as root, with apt and nothing else.
new_machine() {
  local program
  machine="$scratch/$1 with a space"
  mkdir -p "$machine"/{bin,weft/tools,home}
  cp "$source_root"/{run,.bazelversion} "$machine/weft"
  cp "$source_root/tools/install.sh" "$machine/weft/tools"
  for program in bash cat cp dirname env flock mkdir readlink rm; do
    ln -s "$(command -v "$program")" "$machine/bin"
  done
  : >"$machine/packages"
  fake id 'echo 0'
  fake dpkg-query '[[ "$(<"$MACHINE/packages") " == *" ${!#} "* ]] && echo installed'
  fake apt-get 'echo chatter
    echo -n " $*" >>"$MACHINE/packages"
    [[ $* != *bazel-bootstrap* ]] || cp "$MACHINE/debian/bazel" "$MACHINE/bin"'
  fake_bazel bazel no_version "$machine/debian"
  fake_bazel bazel 7.7.1 "$machine/conda"
  fake_bazel bazel-real 7.7.1 "$machine/conda"
  fake wordcount 'echo "in $PWD: $(cat)"' "$machine/bazel-bin/examples/wordcount"
}

# fake_micromamba STATUS
fake_micromamba() {
  fake micromamba 'echo chatter
    while [[ $1 != -p ]]; do shift; done
    mkdir -p "$2" && cp -r "$MACHINE/conda" "$2/bin"
    exit '"$1"
}

# run STATUS ARGS...: runs ./run from the home directory, and expects that exit status.
run() {
  local status=0
  : >"$machine/log"
  (cd "$machine/home" && env -i MACHINE="$machine" HOME="$PWD" PATH="$machine/bin" \
    WEFT_BAZEL="${chosen_bazel:-}" ../weft/run "${@:2}") \
    >"$machine/out" 2>"$machine/err" </dev/null || status=$?
  ((status == $1)) || fail "./run ${*:2} exited with $status"
}

fail() {
  echo "$1"
  tail -n 20 "$machine"/{log,out,err}
  exit 1
}
expect() { grep -qE -- "$2" "$machine/$1" || fail "$1 lacks: $2"; }
expect_no() { ! grep -qE -- "$2" "$machine/$1" || fail "$1 has: $2"; }

test_a_fresh_machine_installs_once_and_says_so() {
  fake_micromamba 0
  run 0 test
  expect err 'installing with apt: g\+\+ .*libgtest-dev'
  expect err 'installing bazel=7.7.1'
  expect log '^bazel-real .*bazel7.bazelrc test .* //\.\.\.$'
  expect_no log 'clang|bazel-bootstrap'
  run 0 test
  expect_no log '^(apt-get|micromamba)'
  expect_no err .
}

test_only_what_is_missing_is_installed() {
  fake_bazel bazel 7.4.0
  fake g++ :
  echo -n ' libabsl-dev libbenchmark-dev libgtest-dev curl libhttp-parser-dev wrk' \
    libssl-dev openssl redis-tools \
    lib{atomic-queue,boost,concurrentqueue,readerwriterqueue,xenium}-dev >"$machine/packages"
  run 0 test
  expect err 'installing with apt: relacy-dev$'
  run 0 test --config=clang
  expect err 'installing with apt: clang-19 '
}

test_the_users_own_bazel_is_used() {
  fake_micromamba 0
  fake_bazel bazel 7.4.0
  run 0 bazel build
  expect log '^bazel --bazelrc=.*bazel7.bazelrc build$'
  expect_no log 'micromamba|bazel-bootstrap'
  fake_bazel bazel 9.0.0
  run 0 bazel build
  expect log '^bazel build$'
}

test_a_launcher_that_lacks_our_version_takes_its_own() {
  fake bazel '[[ ${USE_BAZEL_VERSION:-} == latest ]] && echo "bazel 7.4.0"'
  run 0 bazel build
  expect log '^bazel --bazelrc=.*bazel7.bazelrc build$'
}

test_weft_bazel_outranks_the_path() {
  fake_bazel bazel 7.4.0
  fake_bazel mine 8.0.0
  chosen_bazel=mine run 0 bazel build
  expect log '^mine build$'
  chosen_bazel=absent run 1 bazel build
  expect err 'cannot run absent'
}

test_apt_alone_gives_debians_bazel() {
  run 0 test
  expect err 'installing with apt: bazel-bootstrap'
  expect log '^bazel --bazelrc=.*debian.bazelrc test'
}

test_a_failed_install_is_never_used() {
  fake_micromamba 1
  run 0 test
  expect log '^bazel --bazelrc=.*debian.bazelrc test'
  rm "$machine/bin/bazel"
  fake_micromamba 0
  run 0 test
  expect log '^micromamba create'
  expect log '^bazel-real'
}

test_a_user_installs_through_sudo() {
  fake id 'echo 1000'
  fake sudo 'exec "$@"'
  run 0 test
  expect log '^sudo .*apt-get .*install'
}

test_a_user_who_may_not_install_is_told_what_to() {
  fake id 'echo 1000'
  run 1 test
  expect err 'As root, run: apt-get install g\+\+ libabsl-dev'
  fake sudo 'exit 1'
  run 1 test
  expect err 'As root, run: apt-get install g\+\+ libabsl-dev'
  expect_no log '^(apt-get|bazel)'
}

test_another_distribution_goes_on_with_a_warning() {
  rm "$machine"/bin/{apt-get,dpkg-query}
  run 1 test
  expect err 'no Bazel.*7\.7\.1'
  fake_bazel bazel 7.4.0
  run 0 test
  expect err 'equivalent of .*libabsl-dev'
}

test_arguments_arrive_whole() {
  fake_micromamba 0
  run 0 test '--test_arg=a b' //base/...
  expect out '\[--test_arg=a b\]\[//base/\.\.\.\]$'
  fake verify 'printf "[%s]" "$@"' "$machine/weft/verification"
  run 0 verify 'a b' c
  expect out '^\[a b\]\[c\]$'
  fake run 'exit 3' "$machine/weft/bench"
  run 3 bench
}

test_an_unknown_command_gets_the_usage() {
  run 2 tset
  expect err '^usage'
  run 2 demo one two
  expect err '^usage'
  expect_no log .
}

test_the_demo_runs_where_it_was_called_and_owns_standard_output() {
  fake_micromamba 0
  run 0 demo -dir
  expect log '^bazel-real .* build --config=opt'
  expect log '^wordcount -- -dir$'
  expect out '^in .*/home: $'
  expect_no out 'chatter|\['
  expect_no log gtest
}

test_the_demo_defaults_to_tracked_files_or_else_the_tree() {
  fake git 'echo tracked'
  run 0 demo
  expect log '^wordcount .*/weft$'
  mkdir "$machine/weft/.git"
  run 0 demo
  expect out '^in .*/weft: tracked$'
}

passed=0
failed=0
for name in $(compgen -A function test_); do
  if (new_machine "$name" && "$name"); then
    ((++passed))
  else
    ((++failed))
    echo "FAILED: $name"
  fi
done
echo "run_test: $passed passed, $failed failed"
((failed == 0))
