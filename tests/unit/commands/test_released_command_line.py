"""Every command and flag of the first release still parses the same way. Never regenerate the stored file."""

import json

import pytest
from support import ROOT

from sitewheels.cli import COMMANDS, make_parser

RELEASED = json.loads((ROOT / "tests" / "stored" / "format-1" / "command-line.json").read_text())


def arguments_of(command):
    """Describe a command's arguments, by each flag or by position."""
    actions = make_parser([command])._actions[-1].choices[command]._actions
    positions = iter(range(len(actions)))
    return {
        flag: {
            "nargs": action.nargs,
            "required": action.required,
            "default": action.default,
            "choices": list(action.choices or ()),
        }
        for action in actions
        for flag in action.option_strings or [str(next(positions))]
    }


@pytest.mark.parametrize("command", RELEASED)
def test_a_released_command_keeps_its_arguments(command):
    assert command in COMMANDS
    current = json.loads(json.dumps(arguments_of(command), default=str))
    for flag, released in RELEASED[command].items():
        assert set(released["choices"] or ()) <= set(current[flag]["choices"] or ()), flag
        assert {**current[flag], "choices": None} == {**released, "choices": None}, flag
    assert [flag for flag in current.keys() - RELEASED[command].keys() if current[flag]["required"]] == []
