"""Git repositories for tests."""

import subprocess

from support.wheels import write


def git(directory, *arguments):
    settings = ["user.name=test", "user.email=test@example.invalid", "protocol.file.allow=always"]
    options = [word for each in settings for word in ("-c", each)]
    return subprocess.check_output(["git", *options, *map(str, arguments)], cwd=directory, text=True).strip()


def commit(directory, files=None, tag=None):
    """Commit all that a directory holds, with `files` written into it. Return the commit."""
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in (files or {}).items():
        write(directory / name, content)
    if not (directory / ".git").exists():
        git(directory, "init", "-q", "--initial-branch=main")
    git(directory, "add", "-A")
    git(directory, "commit", "-qm", "change", "--allow-empty")
    if tag:
        git(directory, "tag", "-fam", tag, tag)
    git(directory, "update-server-info")
    return git(directory, "rev-parse", "HEAD")
