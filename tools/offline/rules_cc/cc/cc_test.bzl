"""The rule that is built into Bazel 7 and earlier."""

cc_test = native.cc_test
