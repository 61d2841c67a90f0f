"""recipes/NAME/recipe.toml: what a package needs beyond a plain PEP 517 build, by version range."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from sitewheels.config.loader import load, setting
from sitewheels.config.site import Site
from sitewheels.util.errors import BadInput
from sitewheels.util.text import read_text

FORMAT = 1


@dataclass(frozen=True)
class Edit:
    file: str = setting("The file, from the top of the source.")
    old: str = setting("Text that must stand there exactly once.", verbatim=True)
    new: str = setting("What replaces it.", verbatim=True)


@dataclass(frozen=True)
class Rule:
    why: str = setting("The reason; errors and the wheel's record quote it.")
    versions: str = setting("The releases that it applies to, such as `>=0.11,<0.14` (default: all).", "")
    profiles: tuple[Literal["upstream", "tuned", "pgo"], ...] = setting("Its profiles (default: all).", ())
    rust: str = setting("The Rust versions that can build them.", "")
    python: str = setting("The Python versions that they can be built for.", "")
    free_threaded: bool = setting("Whether they can be built for a free-threaded Python.", True)
    rustflags: tuple[str, ...] = setting("Flags for rustc.", ())
    cflags: tuple[str, ...] = setting("Flags for the C compiler.", ())
    env: dict[str, str] = setting("Variables for the build.", {})
    conda: tuple[str, ...] = setting("conda-forge packages that the portable stack adds.", ())
    requires: tuple[str, ...] = setting("Build requirements beyond those in pyproject.toml.", ())
    edits: tuple[Edit, ...] = setting("Changes to the source. One that no longer applies is an error.", ())
    patches: tuple[Path, ...] = setting("Files for `patch -p1`, where an edit will not do.", ())
    default_profile: Literal["upstream", "tuned", "pgo"] | None = setting("Their profile, if none is asked for.", None)
    allocator: bool = setting("Whether `tuned` and `pgo` give the extension mimalloc.", False)
    crates_as_of: str = setting("`lock` takes no crate newer than this date (default: the release's own).", "")

    def __post_init__(self) -> None:
        try:
            for versions in (self.versions, self.rust, self.python):
                SpecifierSet(versions)
            for requirement in self.requires:
                Requirement(requirement)
        except (InvalidSpecifier, InvalidRequirement) as error:
            raise BadInput(str(error), hint="Write ranges like `>=1.53,<1.73` or `==0.10.*`.") from error
        if self.crates_as_of and not re.fullmatch(r"\d{4}-\d\d-\d\d", self.crates_as_of):
            raise BadInput(f"crates_as_of cannot be {self.crates_as_of!r}", hint='Write it like "2022-03-01".')


@dataclass(frozen=True)
class RecipeFile:
    format: int = setting("The version of this file's format.", FORMAT)
    default: str = setting("The release to build when none is named (default: the newest).", "")
    imports: tuple[str, ...] = setting("Modules that the smoke test imports (default: the wheel's top level).", ())
    smoke: Path | None = setting("A script with the package's own smoke checks.", None)
    train: Path | None = setting("A script that uses the package as its users do, for the profile `pgo`.", None)
    rules: tuple[Rule, ...] = setting("Quirks, each for a range of releases.", ())
    sha256: dict[str, str] = setting("The sha256 of each release's sdist, by version.", {})

    def __post_init__(self) -> None:
        if self.format > FORMAT:
            raise BadInput(f"format {self.format} is newer than {FORMAT}", hint="Upgrade sitewheels.")
        try:
            for version in filter(None, [self.default, *self.sha256]):
                Version(version)
        except InvalidVersion as error:
            raise BadInput(str(error)) from error
        for version, digest in self.sha256.items():
            if not re.fullmatch(r"[0-9a-fA-F]{64}", digest):
                raise BadInput(f"sha256 of {version} must be 64 hexadecimal digits, not {digest!r}")


@dataclass(frozen=True)
class Recipe(RecipeFile):
    """A package's recipe, with where it was found. A package with none gets an empty one with no `directory`."""

    name: str = ""
    directory: Path | None = None
    lock_directories: tuple[Path, ...] = field(default=())  # the site's first, even where the recipe is ours

    def rules_for(self, version: Version | None, profile: str = "") -> list[Rule]:
        """Return the rules for a release and profile. With no known version, only rules for every release apply."""
        return [
            rule
            for rule in self.rules
            if (SpecifierSet(rule.versions).contains(version, prereleases=True) if version else not rule.versions)
            and (not rule.profiles or profile in rule.profiles)
        ]

    def pinned(self, version: Version | None, suffix: str) -> Path | None:
        """Return the `.lock` or `.sha256` file that `sitewheels lock` wrote for a release, if there is one."""
        return next(
            (path for directory in self.lock_directories if (path := directory / f"{version}{suffix}").is_file()), None
        )

    def sha256_for(self, version: Version) -> str:
        """Return the hash that a release's sdist must have, or an empty string if the recipe has none."""
        listed = {Version(each): digest for each, digest in self.sha256.items()}.get(version)
        file = self.pinned(version, ".sha256")
        return (listed or (read_text(file) if file else "")).strip().lower()


def recipe_directories(site: Site, name: str) -> list[Path]:
    """Return a package's directories under recipes/, however they spell its name, the site's first."""
    return [
        directory
        for parent in site.data_directories("recipes")
        for directory in sorted(parent.glob("*/"))
        if canonicalize_name(directory.name) == canonicalize_name(name)
    ]


def find_recipe(site: Site, name: str) -> Recipe:
    """Return a package's recipe: the site's own, or else the shipped one, or else an empty one."""
    name, directories = canonicalize_name(name), recipe_directories(site, name)
    directory = next((directory for directory in directories if (directory / "recipe.toml").is_file()), None)
    written = load(RecipeFile, directory / "recipe.toml") if directory else RecipeFile()
    return Recipe(
        **vars(written), name=name, directory=directory, lock_directories=tuple(each / "locks" for each in directories)
    )
