"""Model checking as a Bazel test."""

load("@rules_cc//cc:defs.bzl", "cc_test")

def weft_model_test(name, srcs, deps = [], tags = [], size = "medium", **kwargs):
    """A GoogleTest binary of the WEFT_MODEL_TESTs in `srcs`: see verification/model.h.

    Args:
      name: the test's name.
      srcs: the models, and every .cc file under test, since those must be compiled for the checker.
      deps: libraries whose headers the models include.
      tags: more tags, besides `model`.
      size: as for cc_test.
      **kwargs: passed to cc_test.
    """
    cc_test(
        name = name,
        srcs = srcs,
        size = size,
        linkstatic = True,
        tags = tags + ["model"],
        deps = deps + [Label("//verification:model"), Label("@googletest//:gtest_main")],
        **kwargs
    )
