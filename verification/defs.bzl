"""Model checking as a Bazel test. See docs/verification.md."""

load("@rules_cc//cc:defs.bzl", "cc_test")
load(":model_sources.bzl", "model_sources")

# What the mutation test shares with the models' own.
_SHARED_ATTRIBUTES = ["shard_count", "target_compatible_with", "timeout", "visibility"]

def weft_model_test(name, srcs, deps = [], mutate = [], tags = [], size = "medium", **kwargs):
    """A GoogleTest binary of the WEFT_MODEL_TESTs in `srcs` (verification/model.h).

    Args:
      name: the test's name.
      srcs: the models.
      deps: the libraries under test. The .cc files of those that use weft::Atomic are compiled
        again for the checker, with this test's `copts`.
      mutate: source files. With any, the test `<name>_mutation` weakens each of their memory
        orders in turn, and fails for one that no model needs.
      tags: more tags, besides `model`.
      size: as for cc_test.
      **kwargs: passed to cc_test.
    """
    model_sources(
        name = name + "_sources",
        testonly = True,
        srcs = srcs,
        tags = ["manual"],
        visibility = ["//visibility:private"],
        deps = deps,
    )
    cc_test(
        name = name,
        srcs = [":%s_sources" % name],
        size = size,
        linkstatic = True,
        tags = tags + ["model"],
        deps = deps + [Label("//verification:model"), Label("@googletest//:gtest_main")],
        **kwargs
    )
    if mutate:
        cc_test(
            name = name + "_mutation",
            args = ["--model=$(rootpath :%s)" % name] + ["$(rootpaths %s)" % f for f in mutate],
            data = [":" + name] + mutate,
            size = size,
            linkstatic = True,
            tags = tags + ["model"],
            deps = [Label("//verification/mutation:main")],
            **{key: kwargs[key] for key in _SHARED_ATTRIBUTES if key in kwargs}
        )
