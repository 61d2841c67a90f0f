"""Turn "a newer Rust" into the module that this site has."""

from sitewheels.context import Context
from sitewheels.environments.catalogue import Catalogue, version_order
from sitewheels.errors import Unusable


def module_advice(context: Context, name: str, oldest: str) -> str:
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
