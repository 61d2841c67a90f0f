"""Build and smoke-test the releases of the support table, and print that table. Exits with 1 if a row fails."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from tables import print_table
from token_ids import compare_ids

from sitewheels.config.context import open_context
from sitewheels.platform.python import PythonVersion
from sitewheels.util import ui

ROWS = (
    ("tokenizers==0.10.3", "3.8"),
    ("tokenizers==0.11.6", "3.9"),
    ("tokenizers==0.12.1", "3.10"),
    ("tokenizers==0.13.3", "3.11"),
    ("tokenizers==0.14.1", "3.11"),
    ("tokenizers==0.15.2", "3.12"),
    ("tokenizers==0.19.1", "3.12"),
    ("tokenizers==0.20.3", "3.13"),
    ("tokenizers==0.21.4", "3.11"),
    ("tokenizers==0.22.2", "3.14"),
    ("tokenizers==0.23.3", "3.11"),
    ("tokenizers==0.23.3", "3.14t"),
    ("tokenizers==1.0.0", "3.11"),
    ("safetensors==0.8.0", "3.11"),
    ("tiktoken==0.14.0", "3.11"),
    ("hf-xet==1.8.2", "3.11"),
)
HEADER = ["Rust", "Profile", "Result", "Ids against upstream's", "Compile time"]


def try_row(requirement: str, python: str, options: list[str]) -> tuple[bool, list[str]]:
    command = [sys.executable, "-m", "sitewheels", "build", requirement, "--python", python, "--json", *options]
    answer = json.loads(subprocess.run(command, stdout=subprocess.PIPE).stdout)
    built = answer.get("wheels", [answer])[0]
    row = [requirement.replace("==", " "), python]
    if built["error"]:
        return False, [*row, "", "", built["error"]["what"], "", ""]
    build = built["record"]["build"]
    results = [each for each in built["record"]["results"] if each["python"] == python]
    outcome = ", ".join(f"{each['status']} on {each['target']}" for each in results) if built["status"] else "passed"
    ids, differing = "", 0
    if requirement.startswith("tokenizers=="):
        count, differing = compare_ids(open_context(), Path(built["wheel"]), PythonVersion.parse(python))
        ids = f"{differing} texts differ" if differing else f"all {count:,} equal"
    row += [build["toolchain"]["rustc"].split()[1], build["profile"], outcome, ids]
    return not built["status"] and not differing, [*row, ui.duration(build["seconds"]["compile"])]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `sitewheels build`.")
    parser.add_argument("--only", action="append", metavar="TEXT", help="only releases whose name holds this")
    parser.add_argument("--row", nargs=2, action="append", metavar=("REQ", "PYTHON"), help="this row instead")
    args, options = parser.parse_known_args()
    chosen = [row for row in args.row or ROWS if any(text in row[0] for text in args.only or [""])]
    if not chosen:
        parser.error("no release matches")
    tried = []
    for requirement, python in chosen:
        tried.append(try_row(requirement, python, ["--out", "dist/matrix", *options]))
        print(" | ".join(tried[-1][1]), file=sys.stderr)  # the whole table takes an hour
    print_table("Release", HEADER, {f"{name}, Python {python}": cells for _, (name, python, *cells) in tried})
    return int(not all(passed for passed, _ in tried))


if __name__ == "__main__":
    sys.exit(main())
