"""RUSTC_WRAPPER: `rustc_wrapper.py SETTINGS RUSTC ARGUMENTS...`.

Unlike RUSTFLAGS it keeps the package's own flags, takes paths with spaces on any cargo, and can tell build scripts,
which run on the build node, from what goes into the wheel.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys

# cargo's own hash of a crate depends on these, and also on the build directory, which would end up in the binary.
IDENTIFYING = ("--crate-name", "--crate-type", "--cfg", "--target")


def wrapped(arguments: list[str], settings: dict[str, list[str]]) -> list[str]:
    pairs = list(zip(["", *arguments], arguments))
    identity = [os.environ["CARGO_PKG_NAME"], os.environ["CARGO_PKG_VERSION"]]
    identity += [value for option, value in pairs if option in IDENTIFYING or value.startswith("opt-level=")]
    metadata = "metadata=" + hashlib.sha256("\0".join(identity).encode()).hexdigest()[:16]
    kept = []
    for option, value in pairs:
        # The processor is chosen by --cpu alone, whatever a config in a directory above ours says.
        if value.startswith(("target-cpu=", "-Ctarget-cpu=")):
            value = value.partition("=")[0] + "=" + settings["baseline"][0]
        kept.append(metadata if option == "-C" and value.startswith("metadata=") else value)
    if "--target" not in arguments:
        return kept + settings["every"]
    is_extension = any(option == "--crate-type" and "cdylib" in value for option, value in pairs)
    # First, so that our library directories are searched before those that build scripts name.
    first = settings["extension"] if is_extension else []
    return first + kept + settings["every"] + settings["target"]


def main(settings_file: str, rustc: str, *given: str) -> None:
    arguments = list(given)
    if any(argument.startswith("metadata=") for argument in arguments) and "CARGO_PKG_NAME" in os.environ:
        with open(settings_file, encoding="utf-8") as file:
            arguments = wrapped(arguments, json.load(file))
        if "--target" in arguments:
            searched = [word.partition("=")[2] for word in arguments if word.startswith("native=")]
            entry = [os.environ["CARGO_PKG_NAME"], os.environ["CARGO_PKG_VERSION"], searched]
            with open(os.path.join(os.path.dirname(settings_file), "compiled.jsonl"), "a", encoding="utf-8") as file:
                file.write(json.dumps(entry) + "\n")
    os.execvp(rustc, [rustc, *arguments])


if __name__ == "__main__":
    main(*sys.argv[1:])
