workspace(name = "weft")

load("//tools:workspace.bzl", "weft_system_repositories")

weft_system_repositories([
    "abseil-cpp",
    "google_benchmark",
    "googletest",
    "rules_cc",
    "rules_python",
])
