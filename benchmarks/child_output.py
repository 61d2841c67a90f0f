"""The CPU time that following, redacting and logging a child's output takes, at two sizes a factor of ten apart."""

import sys
import tempfile
import time
from pathlib import Path

from sitewheels.util import process
from sitewheels.util.redaction import hide_values

SMALL_MEGABYTES = 4
LIMIT = 12
OUTPUTS = {
    "lines": "   Compiling crate v1.0.0 (https://example.org/crate)\n",
    "no newline": "token ",
    "a progress bar": "[=====>    ] 57%\r",
    "one word": "x",
    "URLs with no space": "https://a:b/",
}


def main() -> int:
    hide_values({"MIRROR_PASS": "correct-horse"})
    print(
        f"| output | CPU seconds for {SMALL_MEGABYTES} MB | for {10 * SMALL_MEGABYTES} MB | ratio |\n|---|---|---|---|"
    )
    ratios = []
    for kind, text in OUTPUTS.items():
        small, large = (cpu_seconds(text, size) for size in (SMALL_MEGABYTES, 10 * SMALL_MEGABYTES))
        ratios.append(large / small)
        print(f"| {kind} | {small:.2f} | {large:.2f} | {ratios[-1]:.1f} |", flush=True)
    return int(max(ratios) > LIMIT)


def cpu_seconds(text: str, megabytes: int) -> float:
    with tempfile.TemporaryDirectory() as directory:
        output = Path(directory, "output")
        output.write_text(text * (megabytes * 10**6 // len(text)))
        started = time.process_time()
        process.run(["cat", output], transcript=process.Transcript(Path(directory, "log")))
        return time.process_time() - started


if __name__ == "__main__":
    sys.exit(main())
