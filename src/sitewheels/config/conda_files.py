"""conda's environment.yml, and what `conda list` prints."""

import re
from collections.abc import Iterator
from pathlib import Path

from sitewheels.config.requirement_set import RequirementSet
from sitewheels.config.requirements import parse_request
from sitewheels.platform.python import PythonVersion
from sitewheels.util.errors import BadInput
from sitewheels.util.text import plain, read_text

EXPORTED = re.compile(r"([\w.-]+)=([\w.+!]+)=([\w.+]+)")
LISTED = re.compile(r"([\w.-]+)\s+(\d[\w.+!]*)\s+(\w[\w.+]*)(?:\s+[\w./:-]+)?")
SPECIFICATION = re.compile(
    r"(?:[\w./-]+::)?([\w.-]+)\s*(?:(==|=(?![<>=])|(?<=\s))\s*([\w.*+!]+)(?:[= ]([\w.*+]+))?|(.*))"
)
PYTHON_BUILD = re.compile(r"(^|[\d_]|cpu|cuda)py(pi|h|\d|_)")
# The packages whose name on the index differs. Under conda's name the index has nothing, or someone else's project.
INDEX_NAMES = {
    "brotli-python": "brotli",
    "matplotlib-base": "matplotlib",
    "msgpack-python": "msgpack",
    "numpy-base": "numpy",
    "py-opencv": "opencv-python",
    "opencv": "opencv-python",
    "pyarrow-core": "pyarrow",
    "pytables": "tables",
    "python-tzdata": "tzdata",
    "python-xxhash": "xxhash",
    "pytorch": "torch",
    "seaborn-base": "seaborn",
}
# An environment.yml seldom has the build strings that tell these from Python packages.
NOT_PYTHON = re.compile(
    r"_.*|lib(?!rosa|cst|clang).*|.*_(linux|osx|win)-\w+|(pytorch-)?cuda.*|cudnn|nccl|cpuonly|pytorch-mutex|python_abi|pip"
    r"|(c-|cxx-)?compilers?|gcc|gxx|gfortran|make|git|git-lfs|rust|nodejs|openjdk|r-.*|ffmpeg|hdf5|openmpi|mpich|mkl.*"
    r"|blas|openblas|ca-certificates|openssl|bzip2|ncurses|readline|sqlite|tk|xz|zlib|zstd|conda.*|mamba"
)


def read_listed_package(where: str, line: str, found: RequirementSet) -> bool:
    """Add a line of `conda list` or `conda list --export`. Return False if it is not one."""
    if line == "@EXPLICIT":
        hint = "Ask for the output of `conda list --export` or `conda env export`."
        raise BadInput(f"{where}: an explicit conda list names conda's own files", hint=hint)
    if match := EXPORTED.fullmatch(line) or LISTED.fullmatch(line):
        _add(where, match[1], f"=={match[2]}", match[3], found)
    return bool(match)


def read_environment(file: Path, found: RequirementSet) -> Iterator[tuple[str, str]]:
    """Add an environment's conda packages, and yield the place and text of each line under `pip`."""
    from ruamel.yaml import YAML  # slow to import, and seldom needed
    from ruamel.yaml.error import YAMLError

    try:
        document = YAML(pure=True).load(plain(read_text(file)))
    except (YAMLError, ValueError, RecursionError) as error:
        raise BadInput(f"{file} is not valid YAML", why=str(error)) from error
    if not isinstance(document, dict) or not isinstance(dependencies := document.get("dependencies"), list):
        raise BadInput(f"{file} is not a conda environment: it has no list of dependencies")
    for where, item in _items(file, dependencies):
        if isinstance(item, dict) and list(item) == ["pip"] and isinstance(item["pip"], list | None):
            yield from ((place, str(line)) for place, line in _items(file, item["pip"] or []))
        elif isinstance(item, str) and (match := SPECIFICATION.fullmatch(item.strip())):
            name, operator, version, build, ranges = match.groups()
            exact = operator == "==" or build or (version or "").endswith("*")
            pin = re.sub(r"(?<=\d)\*", ".*", f"=={version}{'' if exact else '.*'}") if version else ranges
            _add(where, name, pin, build or "", found)
        else:
            found.refuse(where, str(item), BadInput("this is neither a package nor a list under `pip`"))


def _items(file: Path, items: list[object]) -> Iterator[tuple[str, object]]:
    places = getattr(items, "lc", None)
    return ((f"{file}:{places.item(number)[0] + 1 if places else 1}", item) for number, item in enumerate(items))


def _add(where: str, name: str, pin: str, build: str, found: RequirementSet) -> None:
    if name == "python":
        version = re.fullmatch(r"==(3\.\d+)(\..*)?", pin)
        try:
            found.python = PythonVersion.parse(version[1]) if version else None
        except BadInput as error:
            found.refuse(where, f"python{pin}", error)
    elif not build.startswith("pypi") and (NOT_PYTHON.fullmatch(name) or (build and not PYTHON_BUILD.search(build))):
        found.not_python.append(name)
    else:
        text = f"{name if build.startswith('pypi') else INDEX_NAMES.get(name, name)}{pin}"
        found.add(where, text, lambda: parse_request(text))
