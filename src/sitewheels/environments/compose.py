"""From the keys of a stack or a target to its environment: runner(allow-list(container(modules(base(env)))))."""

from collections.abc import Callable, Sequence

from sitewheels.config.site import Place
from sitewheels.context import Context
from sitewheels.environments.container import Container, find_runtime, split_modules
from sitewheels.environments.environment import Environment, Layer, Local, Runner
from sitewheels.environments.images import find_image
from sitewheels.environments.launcher import Launcher
from sitewheels.environments.modules import Modules
from sitewheels.environments.slurm import Slurm
from sitewheels.environments.variables import ALLOWED, AllowList, Variables
from sitewheels.errors import BadInput


def compose(
    context: Context,
    label: str,
    place: Place,
    python: str,
    *,
    interpreter: Sequence[str],
    base: Sequence[Layer] = (),
    setup: Sequence[Callable[[], object]] = (),
    isolated: bool,
) -> Environment:
    """A stack is `isolated`: no variable, home folder or network leaks in. A target is as its users' jobs find it.

    Nothing is built or installed until the environment is used.
    """
    runner = _runner(label, place)
    layers: list[Layer] = []
    if place.env:
        layers.append(Variables({name: value.replace("{python}", python) for name, value in place.env.items()}))
    layers += base
    modules = tuple(name.replace("{python}", python) for name in split_modules(place)[1])
    if not place.container:
        if modules:
            layers.append(Modules(modules, place.module_paths, ALLOWED if isolated else ()))
        elif isolated:
            layers.append(AllowList())
        return Environment(label, context.cache, tuple(interpreter), tuple(layers), runner, setup=tuple(setup))

    image, runtime = find_image(context, place, python), find_runtime(context, place, isolated=isolated)
    if modules:
        layers.append(Modules(modules, place.module_paths))
    layers += [Container(image.path, (*place.binds, *place.module_paths), isolated), *runtime.layers]
    identity, setup = {"container": image.name}, (*setup, *runtime.setup, image.build)
    return Environment(label, context.cache, tuple(interpreter), tuple(layers), runner, identity, setup)


def _runner(label: str, place: Place) -> Runner:
    if place.slurm and place.launcher:
        raise BadInput(f"{label} has both `slurm` and `launcher`", cure="Keep one: each says how to reach the node.")
    if place.slurm:
        return Slurm(place.slurm)
    return Launcher(place.launcher) if place.launcher else Local()
