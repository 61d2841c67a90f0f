"""`image NAME`: build a container image."""

import argparse
from pathlib import Path

from sitewheels import ui
from sitewheels.commands.options import add_offline
from sitewheels.config.site import Place
from sitewheels.config.values import python_version
from sitewheels.context import Context, Outcome
from sitewheels.environments.images import definitions, find_image
from sitewheels.errors import BadInput, nearest
from sitewheels.probe.facts import own_python


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help="a name in containers/ or a .def file; none lists them")
    parser.add_argument("--python", metavar="X.Y", help="the version for a definition's {python} (default: the site's)")
    parser.add_argument("--out", type=Path, metavar="FILE", help="also write the image as this SIF file")
    add_offline(parser)


def run(args: argparse.Namespace, context: Context) -> Outcome:
    python = python_version(args.python or next(iter(context.site.settings.python), own_python()))
    known = definitions(context)
    if not args.name:
        purposes = {name: find_image(context, Place(container=name), python).directive("about") for name in known}
        return Outcome(ui.table(["name", "purpose"], purposes.items()), {"definitions": known})
    source = known.get(args.name) or Path(args.name).expanduser().absolute()
    if source.suffix != ".def" or not source.is_file():
        raise BadInput(f"there is no definition {args.name!r}", cure=nearest(args.name, known))
    if args.out and args.out.is_dir():
        raise BadInput(f"{args.out} is a folder", cure=f"Name a file, such as {args.out / source.stem}.sif.")
    image = find_image(context, Place(container=str(source)), python)
    sandbox = image.build()
    if args.out:
        image.save(args.out)
    document = {"name": image.name, "definition": source, "sandbox": sandbox, "sif": args.out and args.out.absolute()}
    return Outcome(str(args.out or sandbox), document)
