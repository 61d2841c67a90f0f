"""The licence texts and the SBOM (PEP 770) of a wheel that holds GCC's runtime libraries."""

import shutil
from pathlib import Path

from sitewheels.repair import runtime
from sitewheels.util.files import sha256_of, write_json, write_text
from sitewheels.wheel.archive import dist_info

LICENSE = "GPL-3.0-only WITH GCC-exception-3.1"
GPL = Path(__file__).parent / "data" / "GPL-3.0.txt"
SBOM = "sitewheels-runtime.cdx.json"
NOTICE = f"""\
The files in this wheel with "{runtime.MARK}" in their names are runtime libraries of GCC {runtime.GCC}, under the GNU
General Public License (COPYING3) with the GCC Runtime Library Exception ({runtime.EXCEPTION}).

They are conda-forge's builds. sitewheels stripped them, changed their sonames and the names of their symbol versions,
and made their unique symbols weak. Their code is unchanged.

Source: https://ftp.gnu.org/gnu/gcc/gcc-{runtime.GCC}/
Build scripts and patches: https://github.com/conda-forge/ctng-compilers-feedstock
"""


def add_notices(tree: Path, originals: Path) -> None:
    """Write the licence and the SBOM for the private copies in an unpacked wheel, which came from `originals`."""
    licenses = dist_info(tree) / "licenses" / "gcc-runtime"
    write_text(licenses / "NOTICE", NOTICE)
    shutil.copyfile(GPL, licenses / "COPYING3")
    shutil.copyfile(originals / runtime.EXCEPTION, licenses / runtime.EXCEPTION)
    components = [
        _component(package, copy)
        for library, package in runtime.PACKAGES.items()
        if (copy := next(tree.rglob(runtime.private_name(library)), None))
    ]
    sbom = {"bomFormat": "CycloneDX", "specVersion": "1.6", "version": 1, "components": components}
    write_json(dist_info(tree) / "sboms" / SBOM, sbom)


def _component(package: str, path: Path) -> dict[str, object]:
    purl = f"pkg:conda/{package}@{runtime.GCC}?channel=conda-forge"
    return {
        "type": "library",
        "bom-ref": purl,
        "name": package,
        "version": runtime.GCC,
        "purl": purl,
        "licenses": [{"expression": LICENSE}],
        "hashes": [{"alg": "SHA-256", "content": sha256_of(path)}],
        "properties": [{"name": "sitewheels:file", "value": path.name}],
    }
