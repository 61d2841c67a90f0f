"""Marking a raw wheel as the site's: the local version label, and an SBOM (PEP 770)."""

import re
import shutil
from pathlib import Path

from packaging.version import Version

from sitewheels import __version__, wheels
from sitewheels.compile.stage import Compiled
from sitewheels.fetch.crates import Crate
from sitewheels.fetch.source import Source
from sitewheels.files import write_json

SBOM = "sitewheels.cdx.json"
TOOLS = ("rustc", "cargo", "cc", "c++", "python", "backend")


def stamp(wheel: Path, label: str, work: Path, sbom: dict[str, object] | None = None) -> Path:
    """A copy in `work` whose file name, folders and METADATA all carry the label."""
    name, version, *rest = wheel.name.split("-")
    labelled = f"{version}{'.' if Version(version).local else '+'}{label}"
    tree = work / "stamped"
    wheels.unpack(wheel, tree)
    for folder in [wheels.dist_info(tree), *tree.glob(f"{wheels.dist_info(tree).stem}.data")]:
        folder.rename(tree / f"{name}-{labelled}{folder.suffix}")
    metadata = wheels.dist_info(tree) / "METADATA"
    metadata.write_bytes(
        re.sub(rb"(?im)^Version:[^\r\n]*", f"Version: {labelled}".encode(), metadata.read_bytes(), count=1)
    )
    if sbom:
        # maturin's own names the build folder and the time, and lists crates that were never compiled.
        for made_by_backend in (wheels.dist_info(tree) / "sboms").glob("*.cyclonedx.json"):
            made_by_backend.unlink()
        write_json(wheels.dist_info(tree) / "sboms" / SBOM, sbom)
    stamped = work / "-".join([name, labelled, *rest])
    wheels.pack(tree, stamped)
    shutil.rmtree(tree)
    return stamped


def make_sbom(source: Source, compiled: Compiled, cpu: str) -> dict[str, object]:
    """CycloneDX with no time, serial number or path, so that the wheel stays reproducible."""
    name, build = wheels.parse_name(compiled.wheel.name), compiled.build
    purl = f"pkg:pypi/{name.name}@{name.version}"
    components = [_component(crate) for crate in compiled.crates]
    tools = {"sitewheels": __version__, **{tool: build.toolchain[tool] for tool in TOOLS if tool in build.toolchain}}
    properties = [("source-sha256", source.sha256), ("profile", build.profile), ("cpu", cpu)]
    properties += [("deviation", deviation) for deviation in build.deviations]
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": {
                "type": "library",
                "bom-ref": purl,
                "name": name.name,
                "version": str(name.version),
                "purl": purl,
            },
            "tools": {"components": [{"type": "application", "name": n, "version": v} for n, v in tools.items()]},
            "properties": [{"name": f"sitewheels:{key}", "value": value} for key, value in properties],
        },
        "components": components,
        "dependencies": [{"ref": purl, "dependsOn": [component["bom-ref"] for component in components]}],
    }


def _component(crate: Crate) -> dict[str, object]:
    purl = f"pkg:cargo/{crate.name}@{crate.version.replace('+', '%2B')}"
    component: dict[str, object] = {"type": "library", "bom-ref": purl, "name": crate.name, "version": crate.version}
    if crate.sha256:  # from a registry; the others are part of the source
        component |= {"purl": purl, "hashes": [{"alg": "SHA-256", "content": crate.sha256}]}
    if crate.license:
        component["licenses"] = [{"expression": re.sub(r" */ *", " OR ", crate.license)}]
    return component
