"""Turning a requirement, a URL, an sdist or a directory into a source tree in the cache whose hash is known."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from sitewheels.config.context import Context
from sitewheels.config.locations import Location
from sitewheels.config.recipe import Recipe, edit_dependencies, find_recipe
from sitewheels.fetch import urls
from sitewheels.fetch.directories import copy_directory
from sitewheels.fetch.index import BAD_DOWNLOAD_HINT, IndexFile, cached_files, list_files, obtain
from sitewheels.fetch.project import Project, read_project
from sitewheels.platform.python import PythonVersion
from sitewheels.platform.versions import exact_versions
from sitewheels.util import ui
from sitewheels.util.archives import unpack_sdist
from sitewheels.util.cache_kinds import PINS, SOURCES
from sitewheels.util.errors import BadInput, BuildFailed
from sitewheels.util.files import key_of, sha256_of, write_text


@dataclass(frozen=True)
class Source:
    root: Path  # in the cache, as released: never write here
    origin: str
    sha256: str
    released: str  # a date, if the index gave one
    project: Project
    recipe: Recipe
    url: str = ""  # without credentials; empty for the index's and for a path
    commit: str = ""

    @property
    def history(self) -> Path | None:
        """The git directory from which a backend can derive the version."""
        return self.root.with_name(urls.HISTORY) if self.commit else None

    def __str__(self) -> str:
        return f"{self.project.name} {self.project.version or ''}".strip()


def fetch_source(context: Context, request: Requirement | Path, pythons: Sequence[PythonVersion] = ()) -> Source:
    """Fetch the source for a requirement or path. Of several releases, one that allows `pythons` is preferred."""
    if isinstance(request, Requirement):
        if request.url:
            return _from_url(context, Location.parse(request.url), request.name)
        recipe = find_recipe(context.site, request.name)
        version = _named_release(request, recipe)
        recipe.check_buildable(version)
        if url := recipe.source_for(version):
            if not version and "{version}" in url:
                version = _newest_release(context, request, recipe)
            if recipe.source_for(version):
                return _from_recipe(context, recipe, version)
        return source_from_index(context, _choose(context, request, version, pythons))
    if request.is_dir():
        return _from_directory(context, request.resolve())
    source = _from_archive(context, request)
    if source.project.version and source.recipe.sha256_for(source.project.version) not in ("", source.sha256):
        ui.warn(f"{request.name} differs from the published {source}; building it as it is")
    return source


def source_from_index(context: Context, file: IndexFile) -> Source:
    """Download and unpack an sdist. Its hash must be the recipe's, or else the one that was first seen.

    A recipe's `source` for that release is taken in its place.
    """
    recipe = find_recipe(context.site, file.project)
    recipe.check_buildable(file.version)
    if recipe.source_for(file.version):
        return _from_recipe(context, recipe, file.version)
    listed = recipe.sha256_for(file.version)
    first_seen = context.cache.directory(PINS) / f"{file.project}-{file.version}.sha256"
    if listed:
        archive = obtain(context, file, listed, "the recipe")
    elif first_seen.exists():
        archive = obtain(context, file, first_seen.read_text().strip(), str(first_seen))
        with suppress(OSError):  # a pin that is in use must not look old to a purge
            os.utime(first_seen)
    else:
        source = _from_unverified_download(context, file)
        write_text(first_seen, f"{source.sha256}\n")
        ui.note(f"no recipe lists {file.project} {file.version}: its sha256 is kept, and checked from now on")
        return source
    return _from_archive(context, archive, file.uploaded)


def _from_unverified_download(context: Context, file: IndexFile) -> Source:
    """Download and unpack an sdist of which no hash is known. If it does not open, nothing of it is kept."""
    archive = obtain(context, file)
    try:
        entry, sha256 = _unpacked(context, archive)
    except BadInput as error:
        if not file.path:
            context.cache.discard(archive.parent)
        raise BuildFailed(
            f"the download {file.filename} does not open", why=str(error), hint=BAD_DOWNLOAD_HINT
        ) from error
    return _describe(context, entry, archive.name, sha256, file.uploaded)


def _named_release(request: Requirement, recipe: Recipe) -> Version | None:
    """Return the release that a requirement pins, or else the recipe's default if that is allowed and wanted."""
    for text in exact_versions(request):
        with suppress(ValueError):
            return Version(text)
    wants_prerelease = request.specifier.prereleases
    if recipe.default and not wants_prerelease and request.specifier.contains(recipe.default):
        return Version(recipe.default)
    return None


def _newest_release(context: Context, request: Requirement, recipe: Recipe) -> Version:
    """Choose a release for a recipe's `source`: of those that it pins, or else of those on the index."""
    known = {*map(Version, filter(None, [recipe.default, *recipe.sha256, *recipe.commits]))}
    if newest := max(request.specifier.filter(known), default=None):
        return newest
    published = [file.version for file in list_files(context, recipe.name) if not file.yanked]
    if context.offline or not (newest := max(request.specifier.filter(published), default=None)):
        hint = f"Name one, as in {recipe.name}==1.0, or set `default` in {recipe.directory}/recipe.toml."
        raise BadInput(f"the recipe's source needs a version for {request}", hint=hint)
    return newest


def _choose(
    context: Context, request: Requirement, named: Version | None, pythons: Sequence[PythonVersion]
) -> IndexFile:
    name, wanted = canonicalize_name(request.name), request.specifier
    recipe = find_recipe(context.site, name)
    exact = [named] if named else []
    for file in cached_files(context, name):
        if not file.is_wheel and file.version in exact and recipe.sha256_for(file.version) in ("", file.sha256):
            return file
    files = list_files(context, name)
    sdists = {file.version: file for file in files if not file.is_wheel}
    if exact:
        matching = [version for version in sdists if version in exact]
    else:
        matching = list(wanted.filter(version for version, file in sdists.items() if not file.yanked))
    if matching:
        suitable = [
            version for version in matching if all(each.satisfies(sdists[version].requires_python) for each in pythons)
        ]
        return sdists[max(suitable or matching)]
    if context.offline:
        raise context.cache.missing(f"the source of {name}{f'=={exact[0]}' if exact else wanted}")
    if not files:
        raise BadInput(f"the index has no project called {name}", hint="Check its spelling, and `pip config debug`.")
    known = ", ".join(str(version) for version in sorted(sdists) if not version.is_prerelease)
    raise BadInput(f"the index has no source for {request}", hint=f"Releases with a source: {known or 'none'}.")


def _from_archive(context: Context, archive: Path, released: str = "") -> Source:
    entry, sha256 = _unpacked(context, archive)
    return _describe(context, entry, archive.name, sha256, released)


def _unpacked(context: Context, archive: Path) -> tuple[Path, str]:
    """Return the cache entry that holds an sdist's tree, and the sdist's sha256."""

    def unpack(entry: Path) -> None:
        unpack_sdist(archive, entry / "archive").rename(entry / "tree")

    sha256 = sha256_of(archive)
    return context.cache.entry(SOURCES, sha256[:16], unpack), sha256


def _from_directory(context: Context, directory: Path, subdirectory: str = "") -> Source:
    copy = copy_directory(context, directory, subdirectory)
    source = _describe(context, copy.entry, directory.name, copy.sha256, subdirectory=copy.subdirectory)
    return replace(source, commit=copy.commit)


def _from_url(context: Context, location: Location, name: str, release: Version | None = None) -> Source:
    """Fetch a source from a URL. `release` is given for a recipe's `source`, which the recipe may pin."""
    recipe = find_recipe(context.site, name)
    if location.is_wheel:
        raise BadInput(f"{location} is a wheel, not a source")
    if location.is_git:
        checkout = urls.check_out(context, location, recipe.pinned(release, ".commit") if release else None)
        entry, sha256, commit = checkout.entry, checkout.sha256, checkout.commit
    elif location.path and location.path.is_dir():
        return _from_directory(context, location.path.resolve(), location.subdirectory)
    else:
        listed = recipe.sha256_for(release) if release else ""
        archive = urls.download(context, location, partial(_unpacked, context), listed)
        (entry, sha256), commit = _unpacked(context, archive), ""
    project = read_project(entry / "tree", str(location), location.subdirectory)
    if "name" in project.unknown:
        project = replace(project, name=canonicalize_name(name))
    project = replace(project, version=project.version or release)
    source = Source(entry / "tree", location.filename, sha256, "", project, recipe, str(location), commit)
    return with_project(context, source, project)


def _from_recipe(context: Context, recipe: Recipe, version: Version | None) -> Source:
    url = recipe.source_for(version)
    assert url
    source = _from_url(context, Location.parse(url.replace("{version}", str(version))), recipe.name, version)
    project = source.project
    if project.name != recipe.name or (version and project.version and project.version.public != version.public):
        hint = f"Correct `source` in {recipe.directory}/recipe.toml."
        raise BadInput(f"{source.url} is {source}, not {recipe.name} {version or ''}".strip(), hint=hint)
    return source


def _describe(
    context: Context, entry: Path, origin: str, sha256: str, released: str = "", subdirectory: str = ""
) -> Source:
    project = read_project(entry / "tree", origin, subdirectory)
    return with_project(context, Source(entry / "tree", origin, sha256, released, project, Recipe()), project)


def with_project(context: Context, source: Source, project: Project) -> Source:
    """Return a source with this metadata, the recipe for that name, and the recipe's changes to the metadata."""
    recipe = find_recipe(context.site, project.name)
    _tell_what_is_dropped(context, recipe)
    rules = recipe.rules_for(project.version)
    manifest = next((rule.cargo_manifest for rule in reversed(rules) if rule.cargo_manifest), project.manifest)
    dependencies = tuple(edit_dependencies(project.dependencies, rules))
    return replace(source, project=replace(project, manifest=manifest, dependencies=dependencies), recipe=recipe)


def _tell_what_is_dropped(context: Context, recipe: Recipe) -> None:
    """Say once what a site's recipe loses by replacing the shipped one, and again only if that changes."""
    if not recipe.dropped:
        return
    told = context.cache.directory(PINS) / f"{recipe.name}-{key_of(recipe.directory, recipe.dropped)}.told"
    if not told.exists():
        listed = "".join(f"\n  {each}" for each in recipe.dropped)
        ui.warn(f"{recipe.directory}/recipe.toml replaces the shipped recipe. Add `extends = true` to keep:{listed}")
        with suppress(OSError):
            write_text(told, "")
