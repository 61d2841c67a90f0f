"""Telling why lines cannot be served: the chain from each to the conflict, and a pin or a Python that would work."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from sitewheels.config.locations import describe_request
from sitewheels.fetch.resolver import Conflict, Solution, Unresolvable
from sitewheels.pipeline.resolution import BundleResolver, Root
from sitewheels.platform.python import RELEASED_PYTHONS
from sitewheels.util.errors import BadInput, SitewheelsError

MAX_CHAINS = 6
MAX_TRIED_PINS = 4
NOT_A_PACKAGE = {"pkg-resources": "Debian's and Ubuntu's `pip freeze` print this line by mistake. Delete it."}


def roots_in_conflict(error: Unresolvable, roots: Sequence[Root]) -> list[Root]:
    """Return the roots from which a failure's conflicts descend."""
    projects = {canonicalize_name(error.chain(each)[0].requirement.name) for each in error.conflicts}
    return [root for root in roots if root.project in projects] or list(roots)


def explain_conflict(resolver: BundleResolver, error: Unresolvable, roots: Sequence[Root]) -> SitewheelsError:
    """Return the error for `roots`, which are those in conflict."""
    context, platform = resolver.candidates.index.context, resolver.candidates.platform
    reasons = list(dict.fromkeys(_reasons(resolver, error.conflicts)))
    if context.offline and not all(_matching(resolver, [each]) for each in error.conflicts):
        return context.cache.missing(f"{' with '.join(map(str, error.conflicts))} for Python {platform.python}")
    chains = list(dict.fromkeys(_describe_chain(error.chain(each), roots) for each in error.conflicts))
    if len(chains) > MAX_CHAINS:
        chains[MAX_CHAINS - 1 : -1] = [f"({len(chains) - MAX_CHAINS} more like these)"]
    lines = " and ".join(f"{root.line.text} ({root.line.where})" for root in roots)
    what = f"no published release meets {lines} on Python {platform.python} and glibc {platform.glibc}"
    hints = [NOT_A_PACKAGE[root.project] for root in roots if root.project in NOT_A_PACKAGE]
    hints = hints or [*_other_pins(resolver, roots), *_other_python(resolver, roots)]
    return BadInput(what, why="\n".join([*chains, *reasons]), hint="\n".join(hints) or "Correct or remove the line.")


def _describe_chain(chain: Sequence[Conflict], roots: Sequence[Root]) -> str:
    first = chain[0].requirement
    same = [root for root in roots if root.project == canonicalize_name(first.name)]
    line = next((root.line for root in same if root.requirement.specifier == first.specifier), None)
    steps = [f"{line.where} asks for {line.text}" if line else f"{describe_request(first)} is asked for"]
    for each in chain[1:]:
        if (parent := each.required_by) and parent.project != canonicalize_name(each.requirement.name):
            steps.append(f"{parent.project} {parent.version} needs {describe_request(each.requirement)}")
    return "\n  ".join(steps)


def _matching(resolver: BundleResolver, conflicts: Sequence[Conflict]) -> list[Version]:
    """Return the releases on the index, of any kind, that meet all of these requirements for one project."""
    files = resolver.candidates.index.files(canonicalize_name(conflicts[0].requirement.name))
    wanted = SpecifierSet(",".join(str(each.requirement.specifier) for each in conflicts))
    return list(wanted.filter(sorted({file.version for file in files})))


def _reasons(resolver: BundleResolver, conflicts: Sequence[Conflict]) -> Iterator[str]:
    candidates = resolver.candidates
    for project in dict.fromkeys(canonicalize_name(each.requirement.name) for each in conflicts):
        own = [each for each in conflicts if canonicalize_name(each.requirement.name) == project]
        limits = [line for line in candidates.request.listed.constraints if getattr(line.wanted, "name", "") == project]
        yield from (f"{line.where} constrains it to {line.text}" for line in limits)
        if direct := resolver.direct.candidates(project, candidates.platform):
            yield f"{direct[0].filename} gives {project} {direct[0].version}"
        elif any(each.requirement.url for each in own):
            yield f"its URL gives no {project} that fits"
        elif not (files := candidates.index.files(project)):
            yield f"the index has no project called {project}"
        elif matching := _matching(resolver, own):
            drawback = candidates.drawback(project, matching[-1])
            yield from [f"{project} {matching[-1]} {drawback}"] if drawback and not limits else []
        elif len(own) > 1:
            yield f"no release of {project} meets all of these"
        else:
            newest = sorted({file.version for file in files})[-4:]
            yield f"{project} has no such release; its newest are {', '.join(map(str, newest))}"


def _try(resolver: BundleResolver, roots: Sequence[Root]) -> Solution | None:
    with suppress(Unresolvable, SitewheelsError):
        return resolver.first_solution(roots)
    return None


def _other_pins(resolver: BundleResolver, roots: Sequence[Root]) -> Iterator[str]:
    for root in [each for each in roots if each.requirement.specifier][:MAX_TRIED_PINS]:
        loose = copy(root.requirement)
        loose.specifier = SpecifierSet()
        if solution := _try(
            resolver, [*(each for each in roots if each is not root), replace(root, requirement=loose)]
        ):
            version = next(file.version.public for file in solution.files if file.project == root.project)
            yield f"{root.project}=={version} in {root.line.where} would work."


def _other_python(resolver: BundleResolver, roots: Sequence[Root]) -> Iterator[str]:
    candidates = resolver.candidates
    planned = candidates.platform.python
    others = [each for each in RELEASED_PYTHONS if each != planned and not each.free_threaded]
    for python in sorted(others, key=lambda each: abs(each.minor - planned.minor)):
        there = replace(candidates, platform=candidates.platform.with_python(python), others=(), rejected={})
        # A marker may leave a line out for that Python, which does not serve it.
        solution = _try(replace(resolver, candidates=there), roots)
        if solution and {root.project for root in roots} <= solution.needs.keys():
            yield f"--python {python} would work."
            return
