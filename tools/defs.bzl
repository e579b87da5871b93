"""The C++ rules, with what all of weft's targets have in common.

Warnings are set in .bazelrc and not here, so that they never reach a project that uses weft.
"""

load("@rules_cc//cc:defs.bzl", "cc_binary", "cc_library", "cc_test")

# Bazel links with Clang's C driver, which would leave out the C++ half of UBSan's runtime.
_LINKOPTS = select({
    str(Label("//tools:clang_ubsan")): ["-fsanitize-link-c++-runtime"],
    "//conditions:default": [],
})

def weft_library(name, **kwargs):
    """A cc_library whose `hdrs` are included as "weft/<folder>/<file>.h"."""
    cc_library(
        name = name,
        include_prefix = ("weft/" + native.package_name()).rstrip("/"),
        **kwargs
    )

def weft_binary(name, linkopts = [], **kwargs):
    """A cc_binary. Its own headers belong in a weft_library."""
    cc_binary(name = name, linkopts = linkopts + _LINKOPTS, **kwargs)

def weft_test(name, deps = [], linkopts = [], size = "small", **kwargs):
    """A cc_test with GoogleTest's main."""
    cc_test(
        name = name,
        size = size,
        linkopts = linkopts + _LINKOPTS,
        deps = deps + ["@googletest//:gtest_main"],
        **kwargs
    )
