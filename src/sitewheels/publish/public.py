"""Whether a public release would win over the site's, for users who do not say --no-index."""

import re
from collections.abc import Iterator, Sequence

from packaging.version import Version

from sitewheels.environments import process
from sitewheels.publish.audience import Audience
from sitewheels.publish.audit import Finding
from sitewheels.publish.entries import Entry
from sitewheels.publish.installers import PIP, pip_options

MOST_PROJECTS = 50
TIMEOUT_SECONDS = 120


def check_public(audiences: Sequence[Audience], projects: dict[str, list[Entry]]) -> Iterator[Finding]:
    """Asks the index in pip's own settings, once for each project that has a wheel with a site's label."""
    questions = {}
    for audience in reversed(audiences):
        for name, entries in projects.items():
            releases = [entry.release for entry in audience.installable(entries)]
            if any(release.local for release in releases):
                questions[name] = (name, max(releases), audience)
    if not questions:
        yield Finding("public", "skipped", "no target can install a wheel with a site's label")
    elif len(questions) > MOST_PROJECTS:
        yield Finding("public", "skipped", f"{len(questions)} projects; name at most {MOST_PROJECTS} to compare them")
    else:
        yield from process.in_parallel(lambda question: _compare(*question), questions.values(), most=4)


def _compare(name: str, ours: Version, audience: Audience) -> Finding:
    # Only -vv tells an index that cannot be reached from one that lacks the name.
    argv = [*PIP, "index", "versions", "-vv", "--retries=1", "--timeout=10", *pip_options(audience), name]
    said: list[str] = []
    done = process.run(argv, timeout=TIMEOUT_SECONDS, transcript=process.Transcript(on_line=said.append))
    text = "\n".join(said)
    found = re.search(r"^Available versions: ([^,\s]+)", text, re.MULTILINE)
    if found and Version(found[1]) > ours:
        detail = f"with an index, `pip install {name}` on {audience} takes the public {found[1]}, not {ours}"
        return Finding("public", "warning", detail, "Build the newer release, or have users pin or say --no-index.")
    failures = [line for line in said if re.search(r"Could not fetch URL|Ignoring indexes", line)]
    if any(not re.search(r": 404 |FileNotFoundError", line) for line in failures):
        return Finding("public", "skipped", "pip's index cannot be reached, or its settings turn it off")
    if done.status and "No matching distribution" not in text:
        return Finding("public", "skipped", f"pip could not ask its index about {name}: {done.tail(1)}")
    return Finding("public", "passed", f"no public {name} is newer than {ours}")
