"""Writing the pip settings, uv settings and modulefile of each view, and install commands that need none of them."""

import json
import shlex
from pathlib import Path

from sitewheels.wheelhouse.change import Change
from sitewheels.wheelhouse.layout import GENERIC, PREFERRED, View, Wheelhouse

MODULE = "wheelhouse"
NOTICE = "# Written by sitewheels, which replaces any edit.\n"

# Tcl, which Lmod and Environment Modules both read. It finds the tree from its own place, so the tree can move.
# PIP_CONFIG_FILE and UV_CONFIG_FILE are left alone, as they would hide the user's own settings. The find-links are not
# added with append-path, because Lmod turns each // in a path variable into /, even in the value that it found.
MODULEFILE = """#%Module1.0
{notice}module-whatis "The site's Python wheels for {view} nodes"
conflict {module}
set root [file dirname [file dirname [file dirname [file normalize $ModulesCurrentModulefile]]]]
set url file://[string map {{% %25 " " %20 , %2C # %23 ? %3F}} $root]
set links {{}}
foreach folder {{{directories}}} {{ lappend links $url/$folder }}
foreach {{name separator}} {{PIP_FIND_LINKS " " UV_FIND_LINKS ,}} {{
    set found [expr {{[info exists env($name)] ? $env($name) : ""}}]
    set value [join [concat $links [expr {{$found eq "" ? "" : [list $found]}}]] $separator]
    set saved SITEWHEELS_SAVED_$name
    if {{[llength [info commands pushenv]] && !([info exists ModuleTool] && $ModuleTool eq "Modules")}} {{
        pushenv $name $value
    }} elseif {{[module-info mode remove] && [info exists env($saved)]}} {{
        # Environment Modules' pushenv cuts a value at its colon. While unloading, this restores the saved value.
        unsetenv $name $env($saved)
        setenv $saved ""
    }} else {{
        if {{$found ne ""}} {{ setenv $saved $found }}
        setenv $name $value
    }}
}}
"""


def write_settings(change: Change, wheelhouse: Wheelhouse, location: Path) -> None:
    """Write each view's settings. `location` is the tree's absolute path, since pip's cannot hold a relative one."""
    modules = wheelhouse.root / "modulefiles" / MODULE
    for view in wheelhouse.views:
        directories = wheelhouse.find_links(view)
        links = " ".join(_one_word(location / each) for each in directories)
        # avail_wheels reads [wheel], and would list an alias as one more wheel.
        own = " ".join(_one_word(location / each) for each in directories if not each.startswith(f"{PREFERRED}/"))
        pip = f"{NOTICE}[global]\nfind-links = {links}\n\n[wheel]\nfind-links = {own}\n"
        change.write(wheelhouse.root / "settings" / f"pip-{view.name}.conf", pip)
        uv = f"{NOTICE}find-links = {json.dumps([f'../{each}' for each in directories])}\n"
        change.write(wheelhouse.root / "settings" / f"uv-{view.name}.toml", uv)
        text = MODULEFILE.format(notice=NOTICE, view=view.name, module=MODULE, directories=" ".join(directories))
        change.write(modules / view.name, text)
    # Otherwise the highest level would be the default, and it crashes on older nodes.
    change.write(modules / ".version", f'#%Module1.0\nset ModulesVersion "{GENERIC}"\n')


def install_commands(wheelhouse: Wheelhouse, view: View, requirements: list[str]) -> list[str]:
    links = [
        word
        for directory in wheelhouse.find_links(view)
        for word in ("--find-links", str(wheelhouse.location / directory))
    ]
    return [
        shlex.join(["pip", "install", "--no-index", *links, *requirements]),
        shlex.join(["pip", "install", "--index-url", (wheelhouse.location / view.index).as_uri(), *requirements]),
    ]


def _one_word(path: Path) -> str:
    return path.as_uri() if any(letter.isspace() for letter in str(path)) else str(path)
