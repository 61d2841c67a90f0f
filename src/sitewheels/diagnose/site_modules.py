"""Turn "a newer Rust" into the module that this site has."""

from collections.abc import Mapping

from packaging.version import Version

from sitewheels.config.recipe import find_recipe
from sitewheels.context import Context
from sitewheels.environments.catalogue import Catalogue, version_order
from sitewheels.errors import Unusable


def site_advice(context: Context, name: str, values: Mapping[str, str]) -> list[str]:
    """`values` are the log's. A recipe's own lock may serve with an older Rust than the crates that pip resolved."""
    lines = [_module(context, name, values.get("needs", ""))]
    if name == "rust" and {"package", "release"} <= set(values):
        rules = find_recipe(context.site, values["package"]).rules_for(Version(values["release"]))
        if fitting := ",".join(rule.rust for rule in rules if rule.rust):
            lines.append(f"With its recipe, `sitewheels build` needs Rust {fitting} for this release.")
    return list(filter(None, lines))


def _module(context: Context, name: str, oldest: str) -> str:
    """The oldest module that serves, or the newest if `oldest` is unknown; empty with no such module at all."""
    catalogue = Catalogue(context)
    try:
        known = catalogue.versions.items()
        modules = [
            (version_order(each), f"{found}/{each}") for found, all_ in known if found.lower() == name for each in all_
        ]
        modules.sort()
        fitting = [module for version, module in modules if version >= version_order(oldest)]
        if not fitting:
            return f"This site's newest module, {modules[-1][1]}, is too old." if modules else ""
        module = fitting[0 if oldest else -1]
        route = next(iter(catalogue.routes(module)), ())
    except Unusable:
        return ""
    return f"At this site: module load {' '.join([*route, module])}"
