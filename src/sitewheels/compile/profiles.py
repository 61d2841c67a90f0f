"""Profiles: how far a build departs from the source as released, for speed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sitewheels.compile import allocator, pgo
from sitewheels.compile.flags import Flags
from sitewheels.compile.inputs import Inputs
from sitewheels.compile.workshop import Workshop
from sitewheels.config.recipe import Rule
from sitewheels.context import Context
from sitewheels.fetch.crates import Crate
from sitewheels.fetch.source import Source
from sitewheels.files import code_key

PROFILES = ("upstream", "tuned", "pgo")
# Through cargo, which then also has every dependency carry the bitcode that LTO needs.
WHOLE_PROGRAM = Flags(env={"CARGO_PROFILE_RELEASE_LTO": "fat", "CARGO_PROFILE_RELEASE_CODEGEN_UNITS": "1"})


def default_profile(source: Source) -> str:
    chosen = [rule.default_profile for rule in source.recipe.rules_for(source.project.version)]
    return next(filter(None, reversed(chosen)), "upstream")


def fetch_sources(context: Context, rules: Sequence[Rule], profile: str) -> None:
    """What a profile needs on any stack."""
    if profile != "upstream" and any(rule.allocator for rule in rules):
        allocator.fetch_sources(context)


def prepare(context: Context, inputs: Inputs) -> None:
    """Part of fetching: refuse a stack that cannot do the profile, and get what it needs."""
    fetch_sources(context, inputs.rules, inputs.profile)
    if _is_guided(inputs):
        pgo.workload(context, inputs)
        pgo.find_profdata(context, inputs)


def profile_key(context: Context, inputs: Inputs) -> object:
    """What else decides the bytes under this profile."""
    code = _is_tuned(inputs) and code_key(
        *(f"compile/{name}" for name in ("profiles.py", "allocator.py", "allocator.c", "pgo.py"))
    )
    return [inputs.profile, code, _has_allocator(inputs), _is_guided(inputs) and pgo.workload_key(context, inputs)]


def deviations(context: Context, inputs: Inputs) -> list[str]:
    listed = ["fat LTO and one codegen unit"] * _is_tuned(inputs)
    listed += [allocator.DEVIATION] * _has_allocator(inputs)
    return [*listed, pgo.deviation(context, inputs)] if _is_guided(inputs) else listed


def added_crates(inputs: Inputs) -> list[Crate]:
    """What the profile links in beyond the source's own lock."""
    return [allocator.MIMALLOC] * _has_allocator(inputs)


def compile_with_profile(workshop: Workshop, flags: Flags, out: Path) -> tuple[Flags, dict[str, Any]]:
    """Leave the raw wheel in `out`; return the flags used and the probe's report."""
    if _is_tuned(workshop.inputs):
        flags = WHOLE_PROGRAM + flags
    if _has_allocator(workshop.inputs):
        flags += allocator.build(workshop, flags)
    if _is_guided(workshop.inputs):
        flags += pgo.train(workshop, flags)
    return flags, workshop.compile(flags, out)


def _is_tuned(inputs: Inputs) -> bool:
    """A package with no Rust, such as a dependency of the one asked for, is built as released."""
    return inputs.profile != "upstream" and bool(inputs.source.project.manifest)


def _has_allocator(inputs: Inputs) -> bool:
    return _is_tuned(inputs) and any(rule.allocator for rule in inputs.rules)


def _is_guided(inputs: Inputs) -> bool:
    return _is_tuned(inputs) and inputs.profile == "pgo"
