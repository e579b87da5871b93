"""The constraints of the machine that runs Bazel."""

load("@host_cpu//:cpu.bzl", "CPU")

HOST_CONSTRAINTS = [
    "@platforms//cpu:" + CPU,
    "@platforms//os:linux",
]
