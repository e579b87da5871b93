"""The rule that is built into Bazel 7 and earlier."""

cc_library = native.cc_library
