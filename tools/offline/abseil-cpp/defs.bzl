"""Gives the system's Abseil the labels that it has in the registry."""

# buildifier: disable=unnamed-macro
def absl_labels(names):
    for name in names:
        native.alias(name = name, actual = "//:system", visibility = ["//visibility:public"])
