"""Small values as people write them."""

import os
import re
import shlex
from pathlib import Path

from sitewheels.config.text import plain
from sitewheels.errors import BadInput

OLDEST_PYTHON = (3, 8)
CPU_LEVELS = ("generic", "x86-64-v2", "x86-64-v3", "x86-64-v4")


def python_version(text: str) -> str:
    """`3.11`, or `3.14t` for a free-threaded build, from `python3.11`, `cp311`, `3.11.7` and the like."""
    found = re.fullmatch(r"(?:c?python|cp|py)?[ /-]?3\.?(\d+)(?:\.\d+)?(t?)", text.strip().lower())
    if not found:
        raise BadInput(f"{text!r} is not a Python version", cure="Write it like 3.11, or 3.14t for free-threaded.")
    if found[1] == "1":
        raise BadInput("Python 3.1 is too old", cure='Did you mean "3.10"?')
    if (3, int(found[1])) < OLDEST_PYTHON:
        raise BadInput(f"Python 3.{found[1]} is too old", cure="Stacks and targets need Python 3.8 or later.")
    return f"3.{int(found[1])}{found[2]}"


def interpreter(text: str) -> str:
    """The name of an interpreter, or a version."""
    return python_version(text) if re.match(r"\d|cp\d", text) else text


def expand_path(text: str, folder: Path) -> Path:
    """With `~` and variables expanded, from `folder` if it is relative."""
    if not text:
        raise BadInput("the path is empty")
    for name in re.findall(r"\$\{?(\w+)", text):
        # An empty $SCRATCH would turn $SCRATCH/cache into /cache.
        if not os.environ.get(name):
            raise BadInput(f"${name} is not set", cure=f"Set {name} before you run sitewheels, or write the path out.")
    expanded = os.path.expanduser(os.path.expandvars(text))
    if expanded.startswith("~"):
        raise BadInput(f"there is no user {expanded.split('/')[0][1:]!r}", cure="Your own home folder is ~/.")
    return Path(os.path.abspath(folder / expanded))


def words(text: str) -> list[str]:
    return re.findall(r"[^\s,]+", plain(text))


def module_words(text: str) -> list[str]:
    """The names in `gcc/9.3.0 rust`, or in pasted `module load` lines."""
    commands = r"(?m)(^|;|&&)\s*(module\s+(load|add)\s|ml\s+(load\s)?|module\s+(--force\s+)?purge\b)|;\s*$"
    return words(re.sub(commands, " ", plain(text)))


def shell_words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise BadInput(str(error).lower(), cure="Write it as a list, with one item for each argument.") from error


def positive(number: int) -> int:
    if number < 1:
        raise BadInput(f"must be 1 or more, not {number}")
    return number


def job_memory(text: str) -> str:
    """As `sbatch --mem` takes it, from `8 GB`, `8gb` or `1.5G`."""
    found = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([KMGT])(?:I?B)?)?", text.upper())
    if not text or (found and not found[2] and text.isdecimal() and not 0 < int(text) < 512):
        return text
    if not found:
        raise BadInput(f"{text!r} is not an amount of memory", cure='Write it like "8G".')
    if not found[2]:
        raise BadInput(f"Slurm would read {text} as megabytes", cure=f'Write "{text}G" or "{text}M".')
    if "." in found[1]:
        return f"{round(float(found[1]) * 1024 ** ('KMGT'.index(found[2]) - 1))}M"
    return found[1] + found[2]


def job_time(text: str) -> str:
    """As `sbatch --time` takes it, from `2h` and `90 min` too."""
    if found := re.fullmatch(r"(\d+)\s*(?:(d)(?:ays?)?|(h)(?:ours?|rs?)?|m(?:in(?:ute)?s?)?)", text.lower()):
        return found[1] + ("-0" if found[2] else ":00:00" if found[3] else "")
    if not re.fullmatch(r"(?i)|(\d+-)?\d+(:\d+){0,2}|infinite|unlimited", text):
        raise BadInput(f"{text!r} is not a time limit", cure='Write it like "1:30:00" or "90 min".')
    return text
