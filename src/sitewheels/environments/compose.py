"""From the keys of a stack or a target to its environment."""

from collections.abc import Sequence

from sitewheels.config.site import Place
from sitewheels.context import Context
from sitewheels.environments.environment import Environment, Layer, Local
from sitewheels.environments.variables import AllowList, Variables


def compose(
    context: Context,
    label: str,
    place: Place,
    python: str,
    *,
    interpreter: Sequence[str],
    base: Sequence[Layer] = (),
    isolated: bool,
) -> Environment:
    """A stack is `isolated`: no variable, home folder or network leaks in. A target is as its users' jobs find it."""
    layers: list[Layer] = []
    if place.env:
        layers.append(Variables({name: value.replace("{python}", python) for name, value in place.env.items()}))
    layers += base
    if isolated:
        layers.append(AllowList())
    return Environment(label, context.cache, tuple(interpreter), tuple(layers), Local())
