"""Finds the .cc files that a model test must compile for itself.

weft::Atomic has another layout in a model build. A library of the user's that was compiled the
normal way would link all the same, and then corrupt memory. So the test compiles that library's
sources again, and the linker, finding their symbols defined, leaves the library alone.
"""

_SEAM = Label("//base:atomic")
_CHECKER = Label("//verification:model")

_SeamInfo = provider(
    "How a target stands to the atomics seam.",
    fields = {
        "is_model_build": "It depends on the checker, and so is compiled for it already.",
        "sources": "What must be compiled again, for it and all that it depends on.",
        "uses_seam": "It depends on weft::Atomic.",
    },
)

# The parts of weft that a model can use are headers, and weft's own models name the rest.
def _is_weft_library(label):
    return label.workspace_name == _SEAM.workspace_name and not label.package.startswith("verification")

def _find_sources_impl(target, ctx):
    deps = [dep[_SeamInfo] for dep in getattr(ctx.rule.attr, "deps", []) if _SeamInfo in dep]
    uses_seam = target.label == _SEAM or any([dep.uses_seam for dep in deps])
    is_model_build = target.label == _CHECKER or any([dep.is_model_build for dep in deps])
    own = []
    if uses_seam and not is_model_build and not _is_weft_library(target.label):
        own = [f for f in getattr(ctx.rule.files, "srcs", []) if f.extension in ("cc", "cpp", "cxx")]
    return [_SeamInfo(
        is_model_build = is_model_build,
        sources = depset(own, transitive = [dep.sources for dep in deps]),
        uses_seam = uses_seam,
    )]

_find_sources = aspect(implementation = _find_sources_impl, attr_aspects = ["deps"])

def _model_sources_impl(ctx):
    found = depset(transitive = [dep[_SeamInfo].sources for dep in ctx.attr.deps])
    return [DefaultInfo(files = depset(ctx.files.srcs, transitive = [found]))]

model_sources = rule(
    doc = "`srcs`, and the sources of those `deps` that use weft::Atomic, each once.",
    implementation = _model_sources_impl,
    attrs = {
        "deps": attr.label_list(aspects = [_find_sources]),
        "srcs": attr.label_list(allow_files = True),
    },
)
