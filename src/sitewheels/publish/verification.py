"""`verify`: all its checks, in order."""

from collections.abc import Sequence
from fnmatch import filter as matching

from sitewheels import ui
from sitewheels.context import Context
from sitewheels.environments.process import in_parallel
from sitewheels.errors import BadInput, BuildFailed, Unusable
from sitewheels.publish import audit
from sitewheels.publish.audience import Audience, audiences
from sitewheels.publish.audit import Finding
from sitewheels.publish.closure import check_dependencies
from sitewheels.publish.entries import Entry, flat_wheels
from sitewheels.publish.installers import check_installers
from sitewheels.publish.layout import House, listing
from sitewheels.publish.public import check_public
from sitewheels.publish.selection import parse_wanted

Projects = dict[str, list[Entry]]


def check_tree(house: House, patterns: Sequence[str]) -> tuple[Projects, list[Finding]]:
    wheels, others = flat_wheels(house)
    names = sorted({*wheels, *listing(house.root / "files"), *house.projects()})
    chosen: dict[str, None] = {} if patterns else dict.fromkeys(names)
    for pattern in patterns:
        if not (found := matching(names, parse_wanted(pattern).pattern)):
            raise BadInput(f"no project in {house.root} matches {pattern}", cure="`sitewheels avail` lists them.")
        chosen |= dict.fromkeys(found)
    projects: Projects = {}
    findings: list[Finding] = []
    with ui.step("check hashes and the index") as step:
        for count, name in enumerate(chosen):
            step.update(f"{count} of {len(chosen)} projects")
            projects[name], wrong = audit.audit_project(house, name, wheels.get(name, ()))
            findings += wrong
        findings += audit.audit_shared(house, others)
        findings += [Finding("permissions", "skipped", "only some projects were named")] if patterns else []
        findings += () if patterns else audit.audit_permissions(house)
    sound = {
        "hashes": f"as recorded, for {ui.counted(sum(map(len, projects.values())), 'wheel')}",
        "index": f"the pages of {ui.counted(len(projects), 'project')} agree with the records",
        "permissions": "readable by all, and writable by the group",
    }
    doubted = {finding.check for finding in findings}
    return projects, findings + [
        Finding(check, "passed", text) for check, text in sound.items() if check not in doubted
    ]


def check_targets(
    context: Context,
    house: House,
    projects: Projects,
    targets: Sequence[str],
    pythons: Sequence[str],
    levels: Sequence[str],
) -> list[Finding]:
    entries = [entry for each in projects.values() for entry in each]
    findings: list[Finding] = []

    def ask(name: str) -> list[Audience]:
        try:
            return list(audiences(context, name, entries, pythons, levels))
        except (Unusable, BuildFailed) as error:
            findings.append(Finding("targets", "skipped", f"{name}: {error}", error.cure))
            return []

    everyone = [audience for each in in_parallel(ask, targets) for audience in each]
    if (layer := context.site.settings.layer) not in house.layers:
        raise BadInput(
            f"{house.root} has no layer {layer}", cure="Correct `layer` in site.toml, or publish to it first."
        )
    if not layer and house.layers[1:]:
        detail = f"the layers {', '.join(house.layers[1:])} were not tried; `layer` in site.toml chooses one"
        findings.append(Finding("installers", "skipped", detail))
    with ui.step("ask pip and uv"):
        for each in in_parallel(lambda audience: list(check_installers(house, audience, projects)), everyone, most=4):
            findings += each
    for audience in everyone:
        findings += check_dependencies(house, audience, projects)
    if context.offline:
        return [*findings, Finding("public", "skipped", "offline")]
    with ui.step("compare with pip's index"):
        return [*findings, *check_public(everyone, projects)]
