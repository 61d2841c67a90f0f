"""Run commands in turn until one fails."""

from __future__ import annotations

import os
import subprocess

from .protocol import RunReply, RunRequest


def main(request: RunRequest) -> RunReply:
    env = dict(os.environ)
    for name, directory in request["search_paths"].items():
        env[name] = os.pathsep.join(filter(None, [directory, env.get(name)]))
    for command in request["commands"]:
        status = subprocess.call(command, cwd=request["directory"], env=env)
        if status:
            return {"status": status}
    return {"status": 0}
