"""weft's dependencies for WORKSPACE builds, taken from the system's packages."""

def _system_repository_impl(ctx):
    offline = ctx.path(Label("//tools:workspace.bzl")).dirname.get_child("offline")
    for entry in offline.get_child(ctx.name).readdir():
        ctx.symlink(entry, entry.basename)
    ctx.file("WORKSPACE")

_system_repository = repository_rule(_system_repository_impl, local = True)

# buildifier: disable=unnamed-macro
def weft_system_repositories(names = ["abseil-cpp", "rules_cc"]):
    """Defines each of these repositories from tools/offline, unless it is defined already.

    Args:
      names: by default, what a project that uses weft needs. weft_model_test also needs
        "googletest", and with no network Bazel itself needs "rules_python".
    """
    for name in names:
        if not native.existing_rule(name):
            _system_repository(name = name)
