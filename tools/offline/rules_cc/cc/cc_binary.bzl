"""The rule that is built into Bazel 7 and earlier."""

cc_binary = native.cc_binary
