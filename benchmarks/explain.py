"""How long `sitewheels explain` takes on a large log, and in how much memory, beside one pass of `grep`."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

CAUSE = "ImportError: /lib64/libc.so.6: version `GLIBC_2.18' not found (required by /env/tokenizers.so)\n"
LINES = {
    "a verbose cargo build": (
        "   Compiling crate{n} v1.0.{n}\n     Running `rustc --crate-name crate{n} --edition=2018 --error-format=json "
        "--crate-type lib -C opt-level=3 -C metadata={n:x} --out-dir /tmp/pip-install/tokenizers/target/release/deps`\n"
    ),
    "a training job, coloured": "\x1b[32m{n}/999999\x1b[0m \u2588\u2588\u2588 [00:12<10:00, 9.1it/s, loss=0.{n}]\r",
    "warnings that look like causes": "WARNING: rank {n}: libcuda.so.1: cannot open shared object file\n",
    "one line": "token{n} ",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=int, default=100)
    megabytes = parser.parse_args().megabytes
    print(f"| {megabytes} MB of | CPU seconds | times `grep -ci` | peak memory, MB |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        log = Path(directory, "log")
        for kind, line in LINES.items():
            write(log, line, megabytes)
            seconds, memory, answer = measure([sys.executable, "-m", "sitewheels", "explain", "--json", str(log)])
            assert [finding["rule"] for finding in json.loads(answer)["findings"]] == ["glibc-at-import"]
            grep = measure(["grep", "-ci", "version .GLIBC_[0-9.]*. not found", str(log)])[0]
            print(f"| {kind} | {seconds:.1f} | {seconds / grep:.0f} | {memory:.0f} |", flush=True)


def write(log: Path, line: str, megabytes: int) -> None:
    block = "".join(line.format(n=n) for n in range(5000)).encode()
    with log.open("wb") as file:
        while file.tell() < megabytes * 1e6:
            file.write(block)
        file.write(f"\n{CAUSE}".encode())


def measure(argv: list[str]) -> tuple[float, float, bytes]:
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as child:
        assert child.stdout
        output = child.stdout.read()
        usage = os.wait4(child.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3, output


if __name__ == "__main__":
    main()
