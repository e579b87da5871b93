"""Finds the processor of the machine that runs Bazel."""

def _host_cpu_impl(ctx):
    ctx.file("BUILD.bazel")
    ctx.file("cpu.bzl", "CPU = %r" % {"amd64": "x86_64"}.get(ctx.os.arch, ctx.os.arch))

_host_cpu = repository_rule(_host_cpu_impl, local = True)

host = module_extension(lambda _: _host_cpu(name = "host_cpu"))
