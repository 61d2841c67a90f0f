"""Marking a raw wheel as the site's: the local version label, and an SBOM (PEP 770)."""

import re
import shutil
from pathlib import Path

from sitewheels import __version__
from sitewheels.compile.stage import Compiled
from sitewheels.fetch.crates import Crate
from sitewheels.fetch.source import Source
from sitewheels.platform.cpu import CpuLevel
from sitewheels.util.files import write_json
from sitewheels.wheel.archive import dist_info, pack, unpack
from sitewheels.wheel.name import parse_name, renamed, spelt_project
from sitewheels.wheel.sbom import SBOM

TOOLS = ("rustc", "cargo", "cc", "c++", "python", "backend")


def add_label(wheel: Path, label: str, work: Path, sbom: dict[str, object] | None = None) -> Path:
    """Return a copy of a wheel in `work` that has the site's local version label, and the SBOM if one is given."""
    name, version = spelt_project(wheel.name), parse_name(wheel.name).version
    labelled = f"{version}.{label}" if version.local else f"{version}+{label}"
    tree = work / "relabelled"
    unpack(wheel, tree)
    for directory in [dist_info(tree), *tree.glob(f"{dist_info(tree).stem}.data")]:
        directory.rename(tree / f"{name}-{labelled}{directory.suffix}")
    metadata = dist_info(tree) / "METADATA"
    metadata.write_bytes(
        re.sub(rb"(?im)^Version:[^\r\n]*", f"Version: {labelled}".encode(), metadata.read_bytes(), count=1)
    )
    if sbom:
        # maturin's own SBOM names the build directory and the time, and lists crates that were never compiled.
        for made_by_backend in (dist_info(tree) / "sboms").glob("*.cyclonedx.json"):
            made_by_backend.unlink()
        write_json(dist_info(tree) / "sboms" / SBOM, sbom)
    relabelled = work / renamed(wheel.name, version=labelled)
    pack(tree, relabelled)
    shutil.rmtree(tree)
    return relabelled


def make_sbom(source: Source, compiled: Compiled, cpu: CpuLevel) -> dict[str, object]:
    """Return a CycloneDX SBOM. It has no time, serial number or path, so that the wheel stays reproducible."""
    name, build = parse_name(compiled.wheel.name), compiled.build
    purl = f"pkg:pypi/{name.project}@{name.version}"
    components = [_component(crate) for crate in compiled.crates]
    tools = {"sitewheels": __version__, **{tool: build.toolchain[tool] for tool in TOOLS if tool in build.toolchain}}
    properties = [("source-sha256", source.sha256), ("profile", build.profile), ("cpu", cpu)]
    optional = {"source-url": source.url, "commit": source.commit, "run-modules": " ".join(compiled.run_modules)}
    properties += [(key, value) for key, value in optional.items() if value]
    properties += [("deviation", deviation) for deviation in build.deviations]
    return {
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "component": {
                "type": "library",
                "bom-ref": purl,
                "name": name.project,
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
