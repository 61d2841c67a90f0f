"""A package's own .cargo/config.toml, less what would tie its wheel to one processor."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sitewheels.compile.flags import MACHINE_SPECIFIC
from sitewheels.compile.inputs import Inputs
from sitewheels.fetch.project import read_toml
from sitewheels.probe.rustc_wrapper import without_cpu_flags

Key = tuple[str, ...]
_COMPILER_VARIABLE = re.compile(r"((HOST|TARGET)_)?(CC|CXX|C(XX|PP)?FLAGS)(_.*)?")


@dataclass(frozen=True)
class PackageConfig:
    name: str  # from the top of the source
    settings: dict[Key, object]  # that stay in force
    left_out: tuple[str, ...]

    def text(self) -> str:
        return "".join(f"{'.'.join(map(_toml, key))} = {_toml(value)}\n" for key, value in self.settings.items())


def package_configs(inputs: Inputs) -> list[PackageConfig]:
    """Read every cargo configuration file of a source."""
    if not inputs.source.project.manifest:
        return []
    tree = inputs.prepared.directory / "tree"
    files = sorted(file for file in tree.glob("**/.cargo/config*") if file.name in ("config", "config.toml"))
    return [_filtered(str(file.relative_to(tree)), read_toml(file)) for file in files]


def _filtered(name: str, document: dict[str, Any]) -> PackageConfig:
    settings: dict[Key, object] = {}
    left_out: list[str] = []
    for key, value in _flattened(document):
        words = value.split() if isinstance(value, str) else list(map(str, value)) if isinstance(value, list) else []
        dropped: list[str] = []
        if key[0] == "include":  # its files would go unread here
            left_out.append("include")
            continue
        if key[-1] == "rustflags":
            kept, dropped = without_cpu_flags(words)
        elif key[0] == "env" and len(key) > 1 and _COMPILER_VARIABLE.fullmatch(key[1]):
            dropped = [word for word in words if MACHINE_SPECIFIC.fullmatch(word)]
            kept = [word for word in words if word not in dropped]
        if dropped:
            value = " ".join(kept) if isinstance(value, str) else kept
        settings[key] = value
        left_out += dropped
    return PackageConfig(name, settings, tuple(dict.fromkeys(left_out)))


def _flattened(table: dict[str, Any], prefix: Key = ()) -> Iterator[tuple[Key, object]]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*prefix, key))
        else:
            yield (*prefix, key), value


def _toml(value: object) -> str:
    """Write a string, number, boolean or list, for which JSON is also TOML."""
    return json.dumps(value, ensure_ascii=False, default=str)
