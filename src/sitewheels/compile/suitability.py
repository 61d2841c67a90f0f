"""Refusing a Rust or a Python that cannot work, before compiling, and naming one that can."""

import re
from collections.abc import Sequence

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from sitewheels.config.recipe import Rule
from sitewheels.context import Context
from sitewheels.environments.catalogue import available_modules
from sitewheels.environments.stacks import Needs, Stack
from sitewheels.errors import BadInput, Unusable
from sitewheels.fetch.crates import Crates
from sitewheels.fetch.source import Source

KNOWN_PYTHONS = tuple(f"3.{minor}" for minor in range(8, 15))


def needs_of(rules: Sequence[Rule]) -> Needs:
    rust = ",".join(rule.rust for rule in rules if rule.rust)
    return Needs(rust, tuple(spec for rule in rules for spec in rule.conda))


def oldest_rust(rules: Sequence[Rule]) -> Version | None:
    ranges = SpecifierSet(needs_of(rules).rust)
    return max((Version(each.version) for each in ranges if each.operator == ">="), default=None)


def python_objection(source: Source, python: str) -> str:
    wanted = source.project.requires_python
    declared = "" if _allows(wanted, python) else f"it requires Python {wanted}"
    return _rules_objection(source.recipe.rules_for(source.project.version), python) or declared


def _rules_objection(rules: Sequence[Rule], python: str) -> str:
    against = (r for r in rules if not _allows(r.python, python) or (python.endswith("t") and not r.free_threaded))
    return next((rule.why for rule in against), "")


def _allows(versions: str, python: str) -> bool:
    return SpecifierSet(versions).contains(f"{python.removesuffix('t')}.99")


def fitting_pythons(source: Source) -> list[str]:
    return [python for python in KNOWN_PYTHONS if not python_objection(source, python)]


def check_python(source: Source, python: str) -> None:
    if not (objection := python_objection(source, python)):
        return
    cures = []
    if fitting := fitting_pythons(source):
        cures.append(f"Use --python {fitting[-1]}: it builds for {fitting[0]} to {fitting[-1]}.")
    recipe, asked = source.recipe, source.project.version
    others = sorted(v for v in map(Version, recipe.sha256) if not _rules_objection(recipe.rules_for(v), python))
    if asked and others and asked not in others:
        nearest = next((version for version in others if version > asked), others[-1])
        cures.append(f"The nearest release for Python {python} is {recipe.name}=={nearest}.")
    raise BadInput(f"{source} cannot be built for Python {python}", why=objection, cure="\n".join(cures))


def check_stack(context: Context, stack: Stack, source: Source, rules: Sequence[Rule], python: str | None) -> None:
    """`python` is the version that the user asked for, if any."""
    toolchain, has = stack.toolchain, stack.toolchain.facts.python
    objection = f"Python {python} was asked for" if python not in (None, has) else python_objection(source, has)
    if objection:
        fitting = [python] if python else fitting_pythons(source)
        cure = advice(context, stack, "python", [SpecifierSet(f"=={each.removesuffix('t')}.*") for each in fitting])
        raise Unusable(f"stack {stack.name} has Python {has}, which will not do for {source}", why=objection, cure=cure)
    needed = {"gcc": toolchain.cc, "rust": toolchain.rustc, "cargo": toolchain.cargo}
    for name, tool in needed.items() if source.project.manifest else ():
        if not tool.path:
            cure = advice(
                context, stack, name.replace("cargo", "rust"), [SpecifierSet(needs_of(rules).rust * (name != "gcc"))]
            )
            raise Unusable(f"stack {stack.name} has no working {name}", why=tool.error, cure=cure)
    for rule in rules if source.project.manifest else ():
        _check_rust(context, stack, source, rule.rust, rule.why, rules)


def check_crates(context: Context, stack: Stack, source: Source, rules: Sequence[Rule], crates: Crates) -> None:
    """For what no recipe foresees: each crate says which Rust it needs."""
    if newest := max((crate for crate in crates.needed if crate.rust), key=lambda c: Version(c.rust), default=None):
        why = f"the crate {newest.name} {newest.version} requires Rust {newest.rust}"
        _check_rust(context, stack, source, f">={newest.rust}", why, rules)


def _check_rust(context: Context, stack: Stack, source: Source, wanted: str, why: str, rules: Sequence[Rule]) -> None:
    if not SpecifierSet(wanted).contains(stack.toolchain.rust_version):
        what = f"stack {stack.name} has Rust {stack.toolchain.rust}, and {source} needs {wanted}"
        fitting = SpecifierSet(wanted) & SpecifierSet(needs_of(rules).rust)
        raise Unusable(what, why=why, cure=advice(context, stack, "rust", [fitting]))


def advice(context: Context, stack: Stack, module: str, ranges: Sequence[SpecifierSet]) -> str:
    if stack.portable:
        return f"Add a rule with the `{module}` range that it needs to the package's recipe."
    offered = [
        (Version(number[0]), f"{name}/{version}")
        for name, versions in available_modules(context, stack.config).items()
        for version in versions
        if name.lower() == module and (number := re.match(r"\d+(\.\d+)+", version))
    ]
    portable = "build with --stack portable, which brings its own."
    if fitting := [pair for pair in offered if any(pair[0] in each for each in ranges)]:
        return f"Put the module {max(fitting)[1]} in [stacks.{stack.name}] of site.toml, or {portable}"
    return portable.capitalize()
