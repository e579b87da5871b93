# shellcheck shell=bash
# The released commits, whose programs must keep building. Source it after tools/install.sh.

# for_each_release FOLDER COMMAND...: unpacks each under FOLDER, and adds its path to the command.
for_each_release() {
  local commit commits
  need_apt git
  mapfile -t commits <"$WEFT_ROOT/tools/consumers/releases.txt"
  for commit in "${commits[@]}"; do
    git -C "$WEFT_ROOT" cat-file -e "$commit" 2>/dev/null || {
      say "the release $commit is not in this checkout's history: fetch all of it"
      return 1
    }
    mkdir -p "$1/$commit"
    git -C "$WEFT_ROOT" archive "$commit" | tar -C "$1/$commit" -x
    "${@:2}" "$1/$commit"
  done
}

# public_headers TREE: those that gather others for users, or declare a name outside weft::internal.
public_headers() {
  (cd "$1" && grep -lE '^namespace weft(::(net|sim|tls))? \{|IWYU pragma: begin_exports' ./*.h ./*/*.h) |
    cut -c3- | grep -vE '^(bazel-|bench/|examples/|verification/)|test'
}
