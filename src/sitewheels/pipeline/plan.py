"""`--dry-run`: the commands and job scripts of a build. It reads sources, and sets up, submits and asks nothing."""

from sitewheels.context import Context, Outcome
from sitewheels.environments.environment import Environment
from sitewheels.environments.targets import open_target
from sitewheels.errors import redact
from sitewheels.pipeline.gather import Gatherer
from sitewheels.pipeline.model import Item, Order, worst_error


def describe_plan(context: Context, order: Order) -> Outcome:
    items = Gatherer(context, order, "plan").gather()
    plans, blocks = [], []
    for item in items:
        steps = _steps(context, order, item)
        plans.append({"label": item.label, "python": item.python, "steps": steps})
        blocks.append("\n".join([f"== {item}", *(f"-- {name}\n{text}" for name, text in steps.items())]))
    return Outcome("\n\n".join(blocks), {"plan": plans}, worst_error(items))


def _steps(context: Context, order: Order, item: Item) -> dict[str, str]:
    if item.error:
        return {"refused": item.error.what}
    steps = {}
    if item.source and item.stack:
        if rules := item.source.recipe.rules_for(item.source.project.version, item.profile):
            steps["the recipe's rules"] = "\n".join(rule.why for rule in rules)
        how = f"{item.source.project.backend}, profile {item.profile}, cpu {order.cpu}"
        steps[f"compile on {item.stack.name} ({how})"] = _command(item.stack.environment, "compile")
    for name in order.targets:
        steps[f"smoke on {name}"] = _command(open_target(context, name, item.python).environment, "smoke")
    return steps


def _command(environment: Environment, task: str) -> str:
    folder = environment.cache.root / "work" / f"{task}-XXXXXXXX"
    return redact(environment.runner.describe(environment.command(task, folder, heavy=True)))
