"""Run commands in turn until one fails. `env` holds search paths, which go in front of the environment's own."""

from __future__ import annotations

import os
import subprocess
from typing import Any


def main(request: dict[str, Any]) -> dict[str, Any]:
    env = dict(os.environ)
    for name, folder in request.get("env", {}).items():
        env[name] = os.pathsep.join(filter(None, [folder, env.get(name)]))
    statuses = (subprocess.call(command, cwd=request["folder"], env=env) for command in request["commands"])
    return {"status": next(filter(None, statuses), 0)}
