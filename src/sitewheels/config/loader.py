"""Turn a TOML file into frozen dataclasses, naming the file and the key of whatever is wrong."""

import dataclasses
import tomllib
import types
import typing
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, TypeVar

from sitewheels.config.text import read_text
from sitewheels.config.values import expand_path
from sitewheels.errors import BadInput, nearest

T = TypeVar("T")


def setting(doc: str, default: Any = dataclasses.MISSING, *, parse: Callable[[Any], Any] | None = None) -> Any:
    """A key of a model. `doc` feeds the schema; `parse` reads what its type alone cannot, and raises BadInput."""
    metadata = {"doc": doc, "parse": parse}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=dict, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def load(model: type[T], file: Path) -> T:
    try:
        data = tomllib.loads(read_text(file))
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{file} is not valid TOML", why=str(error)) from error
    return typing.cast(T, _convert(model, data, file, ""))


def _convert(kind: Any, value: Any, file: Path, key: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        return _convert(arguments[0], value, file, key)
    if dataclasses.is_dataclass(kind) and isinstance(value, dict):
        return _convert_table(kind, value, file, key)
    if origin is dict and isinstance(value, dict):
        return {name: _convert(arguments[1], item, file, f"{key}.{name}") for name, item in value.items()}
    if origin is tuple:
        items = value if isinstance(value, list) else [value]
        return tuple(_convert(arguments[0], item, file, f"{key}[{at}]") for at, item in enumerate(items))
    if origin is Literal:
        if value not in arguments:
            raise BadInput(f"{file}: {key} cannot be {value!r}", cure=nearest(str(value), arguments))
        return value
    if kind is Path and isinstance(value, str):
        return _parsed(lambda text: expand_path(text, file.parent), value, file, key)
    if type(value) is kind:
        return value
    wanted = {str: "text in quotes", Path: "a path in quotes", int: "a whole number", bool: "true or false"}
    raise BadInput(f"{file}: {key} must be {wanted.get(kind, 'a table')}, not {value!r}")


def _convert_table(model: Any, table: dict[str, Any], file: Path, key: str) -> Any:
    fields = {field.name: field for field in dataclasses.fields(model)}
    values = {}
    for name, value in table.items():
        inner = f"{key}.{name}".lstrip(".")
        if name not in fields:
            raise BadInput(f"{file}: unknown key {inner}", cure=nearest(name, fields))
        if parse := fields[name].metadata["parse"]:
            values[name] = _parsed(parse, value, file, inner)
        else:
            values[name] = _convert(fields[name].type, value, file, inner)
    for name, field in fields.items():
        if name not in values and field.default is field.default_factory is dataclasses.MISSING:
            raise BadInput(f"{file}: {key or 'the file'} needs the key {name}")
    return _parsed(lambda given: model(**given), values, file, key)


def _parsed(parse: Callable[[Any], Any], value: Any, file: Path, key: str) -> Any:
    try:
        return parse(value)
    except BadInput as error:
        raise BadInput(f"{file}: {key or 'top level'}: {error.what}", why=error.why, cure=error.cure) from error
