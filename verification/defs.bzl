"""Model checking as a Bazel test. See docs/verification.md."""

load("@rules_cc//cc:defs.bzl", "cc_test")

# What the mutation test shares with the models' own.
_SHARED_ATTRIBUTES = ["shard_count", "target_compatible_with", "timeout", "visibility"]

def weft_model_test(name, srcs, deps = [], mutate = [], tags = [], size = "medium", **kwargs):
    """A GoogleTest binary of the WEFT_MODEL_TESTs in `srcs` (verification/model.h).

    Args:
      name: the test's name.
      srcs: the models, and each .cc file under test, which must be compiled anew for the checker.
      deps: libraries whose headers the models include.
      mutate: source files. With any, the test `<name>_mutation` weakens each of their memory
        orders in turn, and fails for one that no model needs.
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
