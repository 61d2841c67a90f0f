"""Would this stack compile?"""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from sitewheels.compile.suitability import advice
from sitewheels.config.recipe import find_recipe
from sitewheels.context import Context
from sitewheels.diagnose.check import Check, from_error, from_output
from sitewheels.diagnose.machine import judge_folder, judge_limits
from sitewheels.diagnose.samples import FILES, Samples, compile_samples
from sitewheels.diagnose.tools import check_job
from sitewheels.environments.stacks import Stack, open_stack
from sitewheels.errors import SitewheelsError


def examine_stack(context: Context, name: str, python: str, folder: Path) -> tuple[list[Check], Samples | None]:
    checks: list[Check] = []
    try:
        stack = open_stack(context, name, python)
        checks += check_job(stack.environment, folder)
        tools = stack.toolchain
        present = {"C": tools.cc.path, "C++": tools.cxx.path, "Rust": tools.rustc.path and tools.cc.path}
        samples = compile_samples(stack, folder, [language for language in present if present[language]])
    except (SitewheelsError, OSError) as error:
        return [*checks, from_error("start", error)], None
    facts = tools.facts
    loaded = f", with {' '.join(tools.modules)}" if tools.modules else ""
    checks.append(Check("start", "passed", f"Python {facts.python} on glibc {facts.glibc} on {facts.node}{loaded}"))
    checks += _tools(context, stack, samples)
    if tools.rustc.path:
        checks += _releases(context, stack)
    if stack.environment.remote or stack.config.container:
        checks += [each for each in judge_folder(context.cache.root, samples.checkup.folder) if each.status != "passed"]
    # A question's job is smaller than the compile's will be, so its memory says nothing.
    limits = {**samples.checkup.limits, **({"memory": None} if stack.config.slurm else {})}
    return [*checks, *judge_limits(limits)], samples


def judge_sample(samples: Samples, language: str) -> Check:
    tools = samples.stack.toolchain
    tool = {"C": tools.cc, "C++": tools.cxx, "Rust": tools.rustc}[language]
    what = "a proc-macro and a library that uses it" if language == "Rust" else "a library"
    if error := samples.checkup.errors.get(language):
        cure = "Correct the stack's modules and flags, or use `--stack portable`."
        return from_output(language, f"{tool.version} cannot compile {what}", error, cure)
    return Check(language, "passed", f"{tool.version} compiles {what}")


def _tools(context: Context, stack: Stack, samples: Samples) -> Iterator[Check]:
    tools = stack.toolchain
    for name, tool in {"C": tools.cc, "C++": tools.cxx, "Rust": tools.rustc, "cargo": tools.cargo}.items():
        if not tool.path:
            detail = f"there is no working {name}" + (" compiler" if name in FILES else "")
            module = "gcc" if name.startswith("C") else "rust"
            yield Check(name, "failed", detail, advice(context, stack, module, [SpecifierSet()]), tool.error)
        elif name == "cargo":
            yield Check(name, "passed", tool.version)
        elif name == "Rust" and not tools.cc.path:
            yield Check(name, "skipped", "it needs the C compiler to link")
        else:
            yield judge_sample(samples, name)


def _releases(context: Context, stack: Stack) -> Iterator[Check]:
    """What the recipes know with no download. The portable stack fetches another Rust where it must."""
    if stack.portable:
        return
    names = {file.parent.name for each in context.site.data_folders("recipes") for file in each.glob("*/recipe.toml")}
    rust = stack.toolchain.rust_version
    for recipe in (find_recipe(context.site, name) for name in sorted(names)):
        ranges = {
            release: SpecifierSet(",".join(rule.rust for rule in recipe.rules_for(release) if rule.rust))
            for release in sorted(map(Version, {*recipe.sha256, recipe.default} - {""}))
        }
        if refused := [release for release, fitting in ranges.items() if rust not in fitting]:
            needs = "\n".join(_spans(recipe.name, {release: ranges[release] for release in refused}))
            cure = advice(context, stack, "rust", [ranges[refused[-1]]])
            detail = f"Rust {rust} cannot build {len(refused)} of the {len(ranges)} known releases of {recipe.name}"
            yield Check("releases", "failed" if len(refused) == len(ranges) else "warning", detail, cure, needs)
        elif any(ranges.values()):
            yield Check("releases", "passed", f"the recipe of {recipe.name} has no objection to Rust {rust}")


def _spans(name: str, ranges: dict[Version, SpecifierSet]) -> Iterator[str]:
    for fitting, (first, *others) in groupby(ranges, ranges.__getitem__):
        yield f"{name} {first}{f' to {others[-1]}' if others else ''}: Rust {fitting}"
