"""A wheel's evidence, kept beside it as NAME.whl.record.json and tied to its sha256. See docs/formats.md."""

import json
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import cattrs

from sitewheels.environments.facts import Facts
from sitewheels.errors import BadInput
from sitewheels.files import sha256_of, write_json
from sitewheels.locking import locked

FORMAT = 1


@dataclass(frozen=True)
class Source:
    origin: str  # a file or folder name, never a URL: those may hold credentials
    sha256: str
    lock_sha256: str = ""


@dataclass(frozen=True)
class Build:
    key: str  # of everything that decides the bytes
    stack: str
    python: str
    profile: str
    toolchain: dict[str, str]  # rustc, cargo, cc, c++, linker, glibc, python, modules, container, backend
    flags: dict[str, tuple[str, ...]] = field(default_factory=dict)
    deviations: tuple[str, ...] = ()  # from the source as released
    seconds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str = ""
    seconds: float = 0.0


@dataclass(frozen=True)
class Hazard:
    """Upstream's own behaviour, which does not fail a wheel."""

    name: str
    status: Literal["present", "absent", "skipped"]
    detail: str = ""
    advice: str = ""


@dataclass(frozen=True)
class Result:
    """One smoke test. `unfit`: the target could never install this wheel (its Python, architecture or CPU level).
    `not-run`: the target could not be used."""

    target: str
    python: str
    status: Literal["passed", "failed", "unfit", "not-run"]
    time: str  # UTC, ISO 8601
    detail: str = ""
    key: str = ""  # of the target's definition and the suite: a pass with the same key need not be repeated
    facts: Facts | None = None
    checks: tuple[Check, ...] = ()
    hazards: tuple[Hazard, ...] = ()
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Record:
    sha256: str
    source: Source | None = None
    build: Build | None = None  # None for a wheel built elsewhere
    cpu: str = "generic"
    glibc: str = ""  # the oldest that its ELF files allow; empty if it has none, or they were not read
    repairs: tuple[str, ...] = ()
    results: tuple[Result, ...] = ()


def record_path(wheel: Path) -> Path:
    return wheel.with_name(f"{wheel.name}.record.json")


def to_document(record: Record) -> dict[str, Any]:
    return {"format": FORMAT, **cattrs.unstructure(record)}


def from_document(document: Any, origin: Path) -> Record:
    try:
        if document["format"] > FORMAT:
            raise BadInput(f"{origin} has format {document['format']}, newer than {FORMAT}", cure="Upgrade sitewheels.")
        return cattrs.structure(document, Record)
    except (KeyError, TypeError, cattrs.BaseValidationError) as error:
        raise _damaged(origin, error) from error


def load_record(wheel: Path) -> Record:
    """The evidence for these exact bytes: an empty record if there is none, or if it belongs to other bytes."""
    blank, path = Record(sha256_of(wheel)), record_path(wheel)
    try:
        record = from_document(json.loads(path.read_bytes()), path)
    except FileNotFoundError:
        return blank
    except ValueError as error:
        raise _damaged(path, error) from error
    return record if record.sha256 == blank.sha256 else blank


def save_record(wheel: Path, record: Record) -> None:
    write_json(record_path(wheel), to_document(record))


def add_results(wheel: Path, sha256: str, results: Iterable[Result], *, afresh: Collection[str] = ()) -> Record:
    """Keep the latest result for each target and Python, unless the wheel changed while it was being tested.

    Targets in `afresh` have one interpreter, so their earlier results go, whichever Python those name.
    """
    with locked(wheel.with_name(f".{wheel.name}.lock")):
        record = load_record(wheel)
        if record.sha256 != sha256:
            raise BadInput(f"{wheel} changed while it was being tested", cure="Run `sitewheels smoke` on it again.")
        earlier = [result for result in record.results if result.target not in afresh]
        latest = {(result.target, result.python): result for result in (*earlier, *results)}
        record = replace(record, results=tuple(latest.values()))
        save_record(wheel, record)
    return record


def _damaged(path: Path, error: Exception) -> BadInput:
    return BadInput(f"{path} is not a valid record", why=repr(error), cure="Delete it, and build or smoke again.")
