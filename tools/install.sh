# shellcheck shell=bash
# Finds or installs what weft's scripts need. Source this file from Bash.
#
#   need_apt PACKAGE...     Debian packages
#   need_conda NAME SPEC    a conda-forge package, in $WEFT_CACHE/NAME, which provides bin/NAME
#   need_tool NAME PACKAGE  a program on PATH, from that package of conda-forge or else of Debian
#   need_go                 Go 1.26 or later, on PATH
#   need_promtool           promtool, on PATH
#   need_buildifier         buildifier, on PATH
#   need_bazel              sets the array BAZEL to a command that builds this repository
#
# Each does nothing if the need is met, says what it installs, and otherwise names what to install
# and returns 1. Nothing is written to standard output.

WEFT_ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
WEFT_CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/weft

# The libraries that verification/tests/threads checks.
# shellcheck disable=SC2034 # For the scripts that source this one.
CHECKED_LIBRARIES=(libatomic-queue-dev libboost-dev libconcurrentqueue-dev libreaderwriterqueue-dev
  libxenium-dev)

say() { echo "weft: $*" >&2; }

has_command() { command -v "$1" >/dev/null; }

# A program counts as its package, wherever it came from.
has_package() {
  has_command "$1" ||
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) == installed* ]]
}

need_apt() {
  local package missing=() as_root=()
  for package; do
    has_package "$package" || missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0

  if ! has_command apt-get; then
    say "this is not Debian: assuming that you have the equivalent of ${missing[*]}"
    return 0
  fi
  (($(id -u) == 0)) || as_root=(sudo)
  if ((${#as_root[@]} == 0)) || has_command sudo; then
    say "installing with apt: ${missing[*]}"
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive
      apt-get -qq -o DPkg::Lock::Timeout=600)
    # One unreachable source fails the update, and need not fail the install. An update does not
    # wait for another's lock, so weft's scripts take turns.
    (
      flock 9
      "${apt[@]}" update >&2 || true
      "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >&2
    ) 9<"$WEFT_ROOT/tools/install.sh" && return 0
  fi
  say "cannot install packages. As root, run: apt-get install ${missing[*]}"
  return 1
}

# NAME.partial marks an install that has not finished.
is_cached() { [[ -x $WEFT_CACHE/$1/bin/$1 && ! -e $WEFT_CACHE/$1.partial ]]; }

need_conda() {
  local name=$1 spec=$2 prefix=$WEFT_CACHE/$1
  is_cached "$name" && return 0
  if has_command micromamba && mkdir -p "$WEFT_CACHE"; then
    (
      flock 9
      is_cached "$name" && exit 0
      say "installing $spec from conda-forge in $prefix"
      : >"$prefix.partial" && rm -rf "$prefix" &&
        micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$spec" >&2 &&
        rm "$prefix.partial"
    ) 9>"$prefix.lock" && return 0
  fi
  say "cannot install $spec: put $name on PATH, or micromamba, which can fetch it"
  return 1
}

need_go() {
  if [[ $(go version 2>/dev/null) =~ go1\.([0-9]+) ]] && ((BASH_REMATCH[1] >= 26)); then
    return 0
  fi
  need_conda go go-nocgo=1.26 && export PATH=$WEFT_CACHE/go/bin:$PATH
}

# Debian's packages of servers come second, since they start a service.
need_tool() {
  has_command "$1" && return 0
  if is_cached "$1" || has_command micromamba; then
    need_conda "$1" "$2" && export PATH=$PATH:$WEFT_CACHE/$1/bin
  else
    need_apt "$2"
  fi
}

# conda-forge's Prometheus has none. Debian's package is only unpacked, so that no service starts.
need_promtool() {
  local prefix=$WEFT_CACHE/promtool
  has_command promtool && return 0
  export PATH=$PATH:$prefix/bin
  is_cached promtool && return 0
  say "unpacking promtool from Debian's prometheus in $prefix"
  local apt=(apt-get -qq -o "Dir::State::lists=$prefix/lists" -o "Dir::Cache=$prefix/lists")
  (
    rm -rf "$prefix" && mkdir -p "$prefix/lists/partial" && : >"$prefix.partial" && cd "$prefix" &&
      { "${apt[@]}" update || true; } && "${apt[@]}" download prometheus &&
      dpkg-deb -x prometheus_*.deb . && mv usr/bin bin &&
      rm -r lists prometheus_*.deb "$prefix.partial"
  ) >&2 && return 0
  say "cannot install promtool: put it on PATH"
  return 1
}

need_buildifier() {
  has_command buildifier && return 0
  need_conda buildifier buildifier && export PATH=$WEFT_CACHE/buildifier/bin:$PATH
}

# conda-forge's `bazel` is a wrapper that splits arguments on spaces. The program behind it finds
# its libraries only from this output root.
use_cached_bazel() {
  local prefix=$WEFT_CACHE/bazel
  BAZEL=(env "JAVA_HOME=$prefix/lib/jvm" "$prefix/bin/bazel-real"
    "--output_user_root=$prefix/share/bazel" "--bazelrc=$WEFT_ROOT/tools/offline/bazel7.bazelrc")
}

# Bazel 7 takes the system's packages as modules, and older ones take them through WORKSPACE.
# Later ones need the real rule sets, and so the registry.
use_bazel() {
  local version
  BAZEL=("$1")
  if ! version=$(cd "$WEFT_ROOT" && "$1" --version 2>/dev/null); then
    # Bazel's launcher script insists on .bazelversion unless told to take what is installed.
    BAZEL=(env USE_BAZEL_VERSION=latest "$1")
    version=$(cd "$WEFT_ROOT" && "${BAZEL[@]}" --version) || {
      say "cannot run $1. Set WEFT_BAZEL to a Bazel that works"
      return 1
    }
  fi
  case $version in
    "bazel 7."*) BAZEL+=("--bazelrc=$WEFT_ROOT/tools/offline/bazel7.bazelrc") ;;
    "bazel no_version") # Debian's build of Bazel 4.
      need_apt bazel-rules-java bazel-skylib || return
      BAZEL+=("--bazelrc=$WEFT_ROOT/tools/offline/debian.bazelrc")
      ;;
  esac
}

# In order: $WEFT_BAZEL, an earlier install, the user's own, conda-forge's, Debian's.
need_bazel() {
  local version
  version=$(<"$WEFT_ROOT/.bazelversion")
  if [[ -n ${WEFT_BAZEL:-} ]]; then
    use_bazel "$WEFT_BAZEL"
  elif is_cached bazel; then
    use_cached_bazel
  elif has_command bazel; then
    use_bazel bazel
  elif has_command bazelisk; then
    use_bazel bazelisk
  elif has_command micromamba && need_conda bazel "bazel=$version"; then
    use_cached_bazel
  elif has_command apt-get; then
    need_apt bazel-bootstrap bazel-rules-java bazel-skylib && use_bazel bazel
  else
    say "there is no Bazel on PATH: install $version, or Bazelisk, or micromamba"
    return 1
  fi
}
