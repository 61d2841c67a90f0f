"""What users load: pip and uv settings and a modulefile for each view, and the commands that need none of them."""

import json
import shlex
from pathlib import Path

from sitewheels.publish.change import Change
from sitewheels.publish.layout import GENERIC, PREFERRED, House, View

MODULE = "wheelhouse"
NOTICE = "# Written by sitewheels, which replaces any edit.\n"

# Tcl, which Lmod and Environment Modules both read. It finds the tree from its own place, so the tree can move.
# UV_CONFIG_FILE is left alone, as it would hide the settings of the user's own project.
MODULEFILE = """#%Module1.0
{notice}module-whatis "The site's Python wheels for {view} nodes"
conflict {module}
set root [file dirname [file dirname [file dirname [file normalize $ModulesCurrentModulefile]]]]
set url file://[string map {{% %25 " " %20 , %2C # %23 ? %3F}} $root]
set links {{}}
foreach folder {{{folders}}} {{ lappend links $url/$folder }}
setenv PIP_CONFIG_FILE $root/settings/pip-{view}.conf
setenv PIP_FIND_LINKS [join $links " "]
setenv UV_FIND_LINKS [join $links ,]
"""


def write_settings(change: Change, house: House, location: Path) -> None:
    """`location` is the tree's path as users see it: pip's settings cannot hold a relative one."""
    modules = house.root / "modulefiles" / MODULE
    for view in house.views:
        folders = house.find_links(view)
        links = " ".join(_one_word(location / each) for each in folders)
        # avail_wheels reads [wheel], and would list an alias as one more wheel.
        own = " ".join(_one_word(location / each) for each in folders if not each.startswith(f"{PREFERRED}/"))
        pip = f"{NOTICE}[global]\nfind-links = {links}\n\n[wheel]\nfind-links = {own}\n"
        change.write(house.root / "settings" / f"pip-{view.name}.conf", pip)
        uv = f"{NOTICE}find-links = {json.dumps([f'../{each}' for each in folders])}\n"
        change.write(house.root / "settings" / f"uv-{view.name}.toml", uv)
        text = MODULEFILE.format(notice=NOTICE, view=view.name, module=MODULE, folders=" ".join(folders))
        change.write(modules / view.name, text)
    # Otherwise the highest level would be the default, and it crashes on older nodes.
    change.write(modules / ".version", f'#%Module1.0\nset ModulesVersion "{GENERIC}"\n')


def install_commands(house: House, view: View, requirements: list[str]) -> list[str]:
    links = [word for folder in house.find_links(view) for word in ("--find-links", str(house.root / folder))]
    return [
        shlex.join(["pip", "install", "--no-index", *links, *requirements]),
        shlex.join(["pip", "install", "--index-url", (house.root / view.index).as_uri(), *requirements]),
    ]


def _one_word(path: Path) -> str:
    return path.as_uri() if any(letter.isspace() for letter in str(path)) else str(path)
