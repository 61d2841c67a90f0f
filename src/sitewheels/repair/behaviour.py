"""Functions of glibc whose behaviour changed while their symbol version did not, for a wheel as a whole."""

from collections.abc import Iterable, Iterator

from sitewheels.platform.glibc import ANY_GLIBC, GlibcVersion
from sitewheels.platform.tags import promised_glibc
from sitewheels.repair.compat_library import STEM
from sitewheels.repair.lowering import ARCHITECTURE, Behaviour, changed_imports
from sitewheels.repair.runtime import MARK
from sitewheels.util.findings import Finding
from sitewheels.wheel.binaries import Binaries

BEHAVIOUR = "behaviour"  # the name of the finding


def is_our_library(name: str) -> bool:
    """Return whether a member of a wheel is a library that a repair added, which later ones leave as it is."""
    filename = name.rpartition("/")[2]
    return filename.startswith(STEM) or MARK in filename


def linked_glibc(platform_tags: Iterable[str], binaries: Binaries, untagged: GlibcVersion = ANY_GLIBC) -> GlibcVersion:
    """Return the release that a wheel was linked on, as far as its symbols and tags show.

    Of several manylinux tags the newest is that of the build machine. With none, `untagged` is assumed.
    """
    promised = filter(None, (promised_glibc([tag]) for tag in platform_tags))
    return max(binaries.required_glibc, max(promised, default=untagged))


def changed_functions(binaries: Binaries, release: GlibcVersion, linked: GlibcVersion) -> dict[str, Behaviour]:
    """Return, by name, the functions that a wheel calls and that behave otherwise on `release` than on `linked`."""
    return {
        symbol.name: behaviour
        for name, elf in binaries.files.items()
        if not is_our_library(name)
        for symbol, behaviour in changed_imports(elf, release, linked).items()
    }


def behaviour_warnings(platform_tags: list[str], binaries: Binaries, release: GlibcVersion) -> Iterator[Finding]:
    """Name the functions that behave otherwise on a release, with one finding for each kind of change."""
    # Where a wheel promises to work on the release, only wrong results are worth a warning.
    promised = max(promised_glibc(platform_tags) or ANY_GLIBC, binaries.required_glibc) <= release
    names: dict[Behaviour, list[str]] = {}
    for name, behaviour in sorted(changed_functions(binaries, release, linked_glibc(platform_tags, binaries)).items()):
        if behaviour.corrected or not promised:
            names.setdefault(behaviour, []).append(name)
    for behaviour in sorted(names):
        detail = f"it calls functions that differ before glibc {behaviour.since}. {behaviour.reason}"
        repairable = behaviour.corrected and binaries.architecture == ARCHITECTURE
        if repairable:
            detail += " `repair` corrects that."
        yield Finding(BEHAVIOUR, "warning", detail, symbols=tuple(names[behaviour]), repairable=repairable)
