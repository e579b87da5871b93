# shellcheck shell=bash
# What test_bazel and test_cmake share. Sourcing it leaves the shell in $project.
#
#   $project            a copy of project/, outside the checkout
#   $git_url, $commit   a repository that holds the working tree
#   $archive_url, $sha256, $archive_prefix    its release archive

# shellcheck source=tools/install.sh
source "$(dirname "${BASH_SOURCE[0]}")/../install.sh"
# shellcheck source=tools/consumers/releases.sh
source "$WEFT_ROOT/tools/consumers/releases.sh"
need_apt git g++ libabsl-dev

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

step() { echo "--- [$SECONDS s] $*"; }

fail() {
  echo "FAILED: $*" >&2
  exit 1
}

# quietly COMMAND...: shows the output only if the command fails. It is kept in $log.
log=$scratch/log
quietly() {
  "$@" >"$log" 2>&1 && return
  cat "$log" >&2
  fail "$*"
}

# A sanitizer's warning leaves the exit status alone, so any output is a failure too.
run_program() {
  quietly timeout 120 "$@"
  [[ ! -s $log ]] || fail "$* printed: $(<"$log")"
}

# use_project_of TREE: only the files that differ are written, so only they are built again. It sets
# `components` to the programs that need no runtime.
use_project_of() {
  local file
  components=()
  for file in "$1"/tools/consumers/project/*; do
    [[ $file != *.cc || ${file##*/} =~ ^(hidden|host|migrate|runtime|secure|simulated)\. ]] ||
      components+=("$(basename "$file" .cc)")
    cmp -s "$file" "$project/${file##*/}" || cat "$file" >"$project/${file##*/}"
  done
}

snapshot() {
  mkdir "$1"
  git -C "$WEFT_ROOT" ls-files -z --cached --others --exclude-standard |
    tar -C "$WEFT_ROOT" --null --ignore-failed-read -T - -c | tar -C "$1" -x
  git -C "$1" init -q
  git -C "$1" add -A
  git -C "$1" -c user.name=test -c user.email= commit -q --no-gpg-sign --no-verify -m Snapshot
}

snapshot "$scratch/repository"
release=$("$scratch/repository/tools/release" "$scratch")
read -r sha256 archive <<<"$release"

# shellcheck disable=SC2034 # For the scripts that source this one.
{
  git_url=file://$scratch/repository
  commit=$(git -C "$scratch/repository" rev-parse HEAD)
  archive_url=file://$archive
  archive_prefix=$(basename "$archive" .tar.gz)
  : "$sha256"
}

project=$scratch/project
mkdir "$project" && use_project_of "$WEFT_ROOT"
cd "$project" || exit
