"""Running git: looking up refs, checking a commit out, and keeping the history that a version is derived from."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from packaging.version import Version

from sitewheels.config.context import Context
from sitewheels.config.locations import Location
from sitewheels.environments.conda.prefixes import conda_prefix
from sitewheels.platform.versions import leading_version
from sitewheels.util import process
from sitewheels.util.errors import BadInput, BuildFailed

OLDEST_GIT = Version("2.17")  # setuptools-scm warns below it, and CentOS 7 has 1.8
FULL_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
SHORT_COMMIT = re.compile(r"[0-9a-f]{4,63}")
# A git hook that runs us sets these, and they would redirect every command to its repository.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")
_CHECK_ACCESS = "Check the URL, and that `git ls-remote` can read it without asking for a password."


@dataclass(frozen=True)
class Revision:
    commit: str  # abbreviated, if it was written so
    kind: str  # "tag", "branch" or "commit"


@dataclass(frozen=True)
class Git:
    program: str

    def look_up(self, location: Location) -> Revision:
        """Ask a remote repository what a ref stands for now. As in git, a tag wins over a branch of its name."""
        ref = location.ref or "HEAD"
        listed = self._remote(location, "ls-remote", location.url, ref, f"{ref}^{{}}", cwd=Path("/"))
        commits = {name: commit for commit, name in re.findall(r"(?m)^([0-9a-f]+)\t(\S+)$", listed)}
        for name in (f"refs/tags/{ref}", f"refs/heads/{ref}", ref):
            if commit := commits.get(f"{name}^{{}}") or commits.get(name):
                return Revision(commit, "tag" if name.startswith("refs/tags/") else "branch")
        if SHORT_COMMIT.fullmatch(ref.lower()):
            return Revision(ref.lower(), "commit")
        hint = "`git ls-remote` lists its tags and branches."
        raise BadInput(f"{location.public_url} has no tag or branch {ref}", hint=hint)

    def check_out(self, location: Location, revision: Revision, work: Path) -> None:
        """Clone a repository into `work` at one commit, with its submodules."""
        clone = ["clone", "--quiet", "--no-checkout", "--config", "core.autocrlf=false", location.url, str(work)]
        tag = ["--depth=1", "--branch", location.ref.removeprefix("refs/tags/")]
        # A tag needs no history, but a server that only serves files cannot leave it out.
        if revision.kind != "tag" or process.run([self.program, *clone, *tag], env=_variables()).status:
            self._remote(location, *clone, cwd=Path("/"))
        wanted = f"{revision.commit}^{{commit}}"
        if not self.answer(work, "rev-parse", "--verify", wanted):  # as for a pull request, which no branch holds
            name = location.ref if revision.kind == "branch" and location.ref else revision.commit
            process.run([self.program, "fetch", "--quiet", "origin", name], cwd=work, env=_variables())
        if not self.answer(work, "rev-parse", "--verify", wanted):
            raise BadInput(f"{location.public_url} has no commit {revision.commit}")
        self._remote(location, "checkout", "--quiet", "--detach", wanted, cwd=work)
        # Only a repository that is itself on this machine may name others that are.
        allowed = ["-c", "protocol.file.allow=always"] if location.path else []
        self._remote(location, *allowed, "submodule", "--quiet", "update", "--init", "--recursive", cwd=work)

    def describe(self, work: Path) -> str:
        """Return a checkout's commit with all that a version may be derived from: its tags, and the nearest one."""
        nearest = self.answer(work, "describe", "--tags", "--long", "--always", "--abbrev=40")
        return " ".join([self.head(work), nearest, *self.answer(work, "tag", "--points-at", "HEAD").split()])

    def head(self, work: Path) -> str:
        return self._local(work, "rev-parse", "HEAD").decode().strip()

    def save_history(self, work: Path, repository: Path) -> None:
        """Write a git directory with a checkout's commit and tags, and no URL, hook or other setting.

        Only files that are modified now will count as modified, so that neither a recipe's edits nor what a copy
        leaves out can change the version.
        """
        commit, tagged = self.head(work), self.answer(work, "tag", "--points-at", "HEAD").split()
        self._local(work, "init", "--quiet", "--bare", "--template=", str(repository))
        refs = ["HEAD:refs/heads/main", *(f"refs/tags/{tag}:refs/tags/{tag}" for tag in tagged)]
        is_release = any(re.search(r"\d\.\d", tag) for tag in tagged)  # unlike `latest`, it needs no history
        depth = ["--depth=1"] if is_release else ["--update-shallow"]
        self._local(repository, "--git-dir=.", "fetch", "--quiet", *depth, work.as_uri(), *refs)
        (repository / "FETCH_HEAD").unlink(missing_ok=True)
        (repository / "HEAD").write_text(f"{commit}\n")
        self._local(repository, "--git-dir=.", "config", "core.bare", "false")
        # Some setup.py files update the submodules, which are in place already and out of reach.
        for key in self.answer(work, "config", "-f", ".gitmodules", "--name-only", "--get-regexp", r"\.url$").split():
            self._local(repository, "--git-dir=.", "config", f"{key.removesuffix('.url')}.update", "none")
        within = f"--git-dir={repository}"
        self._local(work, within, "read-tree", "HEAD")
        tracked = set(self._local(work, within, "ls-files", "-z").split(b"\0"))
        modified = set(self._local(work, "diff", "--name-only", "--no-renames", "-z", "HEAD").split(b"\0"))
        unchanged = b"".join(name + b"\0" for name in tracked - modified if name)
        self._local(work, within, "update-index", "--assume-unchanged", "-z", "--stdin", stdin=unchanged)

    def answer(self, work: Path, *arguments: str) -> str:
        """Return what a command prints, or an empty string if it fails."""
        try:
            return os.fsdecode(self._local(work, *arguments)).strip()
        except BuildFailed:
            return ""

    def _local(self, directory: Path, *arguments: str, stdin: bytes = b"") -> bytes:
        # Not through `process.run`, since file names must come back as they are, and apart from warnings.
        argv = [self.program, *arguments]
        done = subprocess.run(argv, cwd=directory, env=_variables(), input=stdin, capture_output=True)
        if done.returncode:
            raise BuildFailed(f"git cannot read {directory}", why=done.stderr.decode(errors="replace").strip())
        return done.stdout

    def _remote(self, location: Location, *arguments: str, cwd: Path) -> str:
        done = process.run([self.program, *arguments], cwd=cwd, env=_variables())
        if done.status:
            why = done.tail().replace(location.url, location.public_url)
            raise BuildFailed(f"could not fetch {location}", why=why, hint=_CHECK_ACCESS)
        return done.output


def find_git(context: Context) -> Git:
    """Return this machine's git, or conda-forge's if that is missing or too old."""
    program = shutil.which("git")
    return Git(program if program and is_recent(_version(program)) else str(conda_git(context)))


def conda_git(context: Context) -> Path:
    return conda_prefix(context, "git", ["git"]) / "bin" / "git"


def is_recent(version_line: str) -> bool:
    """Return whether what `git --version` printed is of a git that will do."""
    return (leading_version(version_line.removeprefix("git version ")) or Version("0")) >= OLDEST_GIT


def link_history(repository: Path, tree: Path) -> None:
    """Make a copy of a source into a checkout of a saved history. The objects are not copied."""
    shutil.copytree(repository, tree / ".git", ignore=shutil.ignore_patterns("objects"))
    (tree / ".git" / "objects" / "info").mkdir(parents=True)
    (tree / ".git" / "objects" / "info" / "alternates").write_bytes(bytes(repository / "objects") + b"\n")


@cache
def _version(program: str) -> str:
    return process.run([program, "--version"], cwd=Path("/")).output


def _variables() -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    return {**kept, "GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
