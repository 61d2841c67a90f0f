"""Setting up cargo and rustc in a build directory: vendored crates, the linker, and the rustc wrapper's settings."""

import json
from collections.abc import Mapping
from pathlib import Path

from packaging.version import Version

from sitewheels.compile.flags import Flags
from sitewheels.compile.inputs import Inputs
from sitewheels.compile.rust.package_config import package_configs
from sitewheels.environments.stacks import Toolchain
from sitewheels.fetch.crates import Prepared
from sitewheels.platform.architecture import X86_64
from sitewheels.util.files import write_json, write_text


def configure(directory: Path, inputs: Inputs, flags: Flags, path_remaps: Mapping[Path, str]) -> None:
    """Write cargo's configuration, and the settings that probe/rustc_wrapper.py reads."""
    toolchain = inputs.stack.toolchain
    write_text(directory / ".cargo" / "config.toml", _vendoring_config(inputs.prepared))
    for config in package_configs(inputs):
        if config.left_out:
            write_text(directory / "tree" / config.name, config.text())
    remaps = [f"--remap-path-prefix={path}={name}" for path, name in path_remaps.items()]
    settings = {
        "every": linker_flags(toolchain),
        "target": [*remaps, *flags.rust],
        "extension": flags.extension,
    }
    write_json(directory / "rustc.json", settings)


def variables(directory: Path, toolchain: Toolchain) -> dict[str, str]:
    """Return the environment variables that keep cargo offline and inside the build directory."""
    return {
        "CARGO_HOME": str(directory / "cargo"),
        "CARGO_TARGET_DIR": str(directory / "target"),
        "CARGO_BUILD_TARGET": toolchain.triple,  # named, so that rustc is told which crates go into the wheel
        "CARGO_NET_OFFLINE": "true",
        "CARGO_INCREMENTAL": "0",
        "CARGO_TERM_COLOR": "never",
        "RUSTUP_TOOLCHAIN": toolchain.rust_sysroot,  # wins over a rust-toolchain file in any directory above
        # These two win over a configuration file, which could name a program that adds flags behind our wrapper.
        "RUSTC": toolchain.rustc.path or "rustc",
        "RUSTC_WORKSPACE_WRAPPER": "",
        # cargo reads .cargo/config.toml in every directory above, such as the user's home. Only this stops it.
        "__CARGO_TEST_ROOT": str(directory),
        "MATURIN_NO_INSTALL_RUST": "1",
    }


def linker_flags(toolchain: Toolchain) -> list[str]:
    """Return the flags that make rustc link with the stack's C compiler."""
    flags = [f"-Clinker={toolchain.cc.path}"]
    # From 1.90 Rust would use its own lld, and bypass the stack's linker and its wrappers.
    if toolchain.rust_version >= Version("1.90") and toolchain.platform.architecture == X86_64:
        flags.append("-Clinker-features=-lld")
    return flags


def _vendoring_config(prepared: Prepared) -> str:
    sources: dict[str, dict[str, str]] = {"crates-io": {}}
    sources |= {f"other-{number}": table for number, table in enumerate(prepared.crates.replaced)}
    tables = {name: {**table, "replace-with": "sitewheels"} for name, table in sources.items()}
    tables["sitewheels"] = {"directory": str(prepared.directory / "vendor")}
    lines = []
    for name, table in tables.items():
        lines.append(f"[source.{name}]\n")
        lines += [f"{key} = {json.dumps(text, ensure_ascii=False)}\n" for key, text in table.items()]
    return "".join(lines)
