"""What a target is, as far as its definition says. Nothing is installed or run to find out."""

from dataclasses import asdict

from sitewheels.config.context import Context
from sitewheels.environments.images import find_image
from sitewheels.platform.python import RELEASED_PYTHONS, PythonVersion
from sitewheels.util.errors import Unusable
from sitewheels.util.files import code_key, key_of


def definition_key(context: Context, name: str, python: PythonVersion) -> str:
    """Hash a target's keys in site.toml and its image. It is the same for every user and cache."""
    config = context.site.targets[name]
    # Keys that are not set are left out, so that a release which adds one makes no result stale.
    keys = {key: value for key, value in asdict(config).items() if value}
    made_by_us = code_key("environments/targets.py") if config.base == "glibc217" else ""
    return key_of(keys, _image_name(context, name, python), made_by_us)


def chooses_python(context: Context, name: str) -> bool:
    """Return whether a target provides any Python that is asked for, by its own keys or through its image."""
    config = context.site.targets[name]
    if config.chooses_python or config.pinned_python:
        return config.chooses_python
    return len({_image_name(context, name, python) for python in RELEASED_PYTHONS[:2]}) > 1


def _image_name(context: Context, name: str, python: PythonVersion) -> str:
    config = context.site.targets[name]
    try:
        return find_image(context, config, python).name if config.container else ""
    except Unusable:  # a test there reports it
        return "missing"
