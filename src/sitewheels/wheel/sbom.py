"""The SBOM that sitewheels puts into a wheel (PEP 770). Its CPU level and modules outlive a lost record."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sitewheels.platform.cpu import CpuLevel
from sitewheels.util.archives import invalid, open_zip
from sitewheels.util.files import write_json
from sitewheels.wheel.archive import dist_info, pack, unpack

SBOM = "sitewheels.cdx.json"
CPU_PROPERTY = "sitewheels:cpu"
PROFILE_PROPERTY = "sitewheels:profile"  # only a wheel that sitewheels compiled has it
MODULES_PROPERTY = "sitewheels:run-modules"


def read_properties(wheel: Path) -> dict[str, str]:
    """Return the properties of a wheel's sitewheels SBOM, or none if it has no such SBOM."""
    with open_zip(wheel) as archive:
        names = [name for name in archive.namelist() if name.partition("/")[2] == f"sboms/{SBOM}"]
        content = archive.read(names[0]) if names else None
    try:
        return _properties(json.loads(content)) if content else {}
    except (ValueError, KeyError, TypeError) as error:
        raise invalid(wheel, f"its {SBOM} is damaged: {error!r}") from error


def declared_cpu(properties: Mapping[str, str]) -> CpuLevel:
    return CpuLevel.parse(properties.get(CPU_PROPERTY, CpuLevel.GENERIC))


def declared_modules(properties: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(properties.get(MODULES_PROPERTY, "").split())


def installed_modules(site_packages: Path) -> list[str]:
    """Return the run-time modules of the wheels that are installed in a directory."""
    files = sorted(site_packages.glob(f"*.dist-info/sboms/{SBOM}"))
    return [module for file in files for module in declared_modules(_properties(json.loads(file.read_bytes())))]


def copy_with_cpu(wheel: Path, cpu: CpuLevel, work: Path) -> Path:
    """Return a copy of a wheel in `work` whose SBOM gives this CPU level."""
    tree = work / "tree"
    unpack(wheel, tree)
    file = dist_info(tree) / "sboms" / SBOM
    blank = {"bomFormat": "CycloneDX", "specVersion": "1.6", "version": 1, "metadata": {"properties": []}}
    document: dict[str, Any] = json.loads(file.read_bytes()) if file.exists() else blank
    others = [each for each in document["metadata"]["properties"] if each["name"] != CPU_PROPERTY]
    document["metadata"]["properties"] = [*others, {"name": CPU_PROPERTY, "value": str(cpu)}]
    write_json(file, document)
    pack(tree, work / wheel.name)
    return work / wheel.name


def _properties(document: Any) -> dict[str, str]:
    return {each["name"]: str(each["value"]) for each in document["metadata"]["properties"]}
