"""The check of `verify` for public releases that would win over the site's, for users who do not say --no-index."""

from collections.abc import Mapping, Sequence

from packaging.version import Version

from sitewheels.config.context import Context
from sitewheels.fetch.pip_settings import pip_settings
from sitewheels.fetch.repositories import PackageIndex
from sitewheels.util.errors import BadInput, BuildFailed
from sitewheels.util.findings import Finding
from sitewheels.util.process import in_parallel
from sitewheels.wheelhouse.entries import Entry
from sitewheels.wheelhouse.install_environment import InstallEnvironment

MAX_PROJECTS = 50


def check_public(
    context: Context, environments: Sequence[InstallEnvironment], projects: Mapping[str, Sequence[Entry]]
) -> list[Finding]:
    """Compare each project that has a wheel with a site's label with the index in pip's own settings."""
    ours: dict[str, tuple[Version, InstallEnvironment]] = {}
    for environment in environments:
        for name, entries in projects.items():
            releases = [entry.release for entry in environment.installable(entries)]
            if any(release.local for release in releases):
                ours.setdefault(name, (max(releases), environment))
    if not ours:
        return [Finding("public", "skipped", "no target can install a wheel with a site's label")]
    if len(ours) > MAX_PROJECTS:
        return [Finding("public", "skipped", f"{len(ours)} projects; name at most {MAX_PROJECTS} to compare them")]
    return in_parallel(lambda name: _compare(context, name, *ours[name]), ours, max_workers=4)


def _compare(context: Context, name: str, ours: Version, environment: InstallEnvironment) -> Finding:
    try:
        if pip_settings().no_index:
            return Finding("public", "skipped", "pip's settings turn its index off")
        files = PackageIndex(context, allow_sdists=True).candidates(name, environment.platform)
    except (BadInput, BuildFailed) as error:
        return Finding("public", "skipped", f"pip's index cannot be reached: {error.what}")
    public = max((file.version for file in files if not file.yanked and not file.version.is_prerelease), default=ours)
    if public > ours:
        detail = f"with an index, `pip install {name}` on {environment} takes the public {public}, not {ours}"
        return Finding("public", "warning", detail, "Build the newer release, or have users pin or say --no-index.")
    return Finding("public", "passed", f"no public {name} is newer than {ours}")
