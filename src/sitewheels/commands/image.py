"""`image NAME`: build a container image."""

import argparse
from pathlib import Path

from sitewheels.commands.documents import ImageDocument, ImageListDocument
from sitewheels.commands.options import add_offline
from sitewheels.commands.outcome import Outcome
from sitewheels.commands.render.table import table
from sitewheels.config.context import Context
from sitewheels.config.site import EnvironmentConfig
from sitewheels.environments.images import definitions, find_image
from sitewheels.platform.python import PythonVersion
from sitewheels.util.errors import BadInput, nearest
from sitewheels.util.files import expand_home


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a name in containers/ or a .def file; none lists them")
    parser.add_argument("--python", metavar="X.Y", help="the version for a definition's {python} (default: the site's)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write the image as this SIF file")
    add_offline(parser)


def run(args: argparse.Namespace, context: Context) -> Outcome:
    python = PythonVersion.parse(args.python) if args.python else context.site.default_python
    known = definitions(context)
    if not args.name:
        purposes = {
            name: find_image(context, EnvironmentConfig(container=name), python).directive("about") for name in known
        }
        listing: ImageListDocument = {"definitions": known}
        return Outcome(table(["name", "purpose"], purposes.items()), listing)
    source = known.get(args.name) or expand_home(args.name).absolute()
    if source.suffix != ".def" or not source.is_file():
        raise BadInput(f"there is no definition {args.name!r}", hint=nearest(args.name, known))
    if args.out and args.out.is_dir():
        raise BadInput(f"{args.out} is a directory", hint=f"Name a file, such as {args.out / source.stem}.sif.")
    image = find_image(context, EnvironmentConfig(container=str(source)), python)
    sandbox = image.build()
    if args.out:
        image.save(args.out)
    document: ImageDocument = {
        "name": image.name,
        "definition": source,
        "sandbox": sandbox,
        "sif": args.out and args.out.absolute(),
    }
    return Outcome(str(args.out or sandbox), document)
