"""The fetch stage: from an order to items that need no more network."""

import time
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from sitewheels.compile import profiles
from sitewheels.compile.inputs import Inputs
from sitewheels.compile.suitability import (
    check_crates,
    check_python,
    check_stack,
    fitting_pythons,
    needs_of,
    python_objection,
)
from sitewheels.config.recipe import find_recipe
from sitewheels.context import Context
from sitewheels.diagnose.preflight import check_proc_macros
from sitewheels.environments.facts import Facts
from sitewheels.environments.process import in_parallel
from sitewheels.environments.stacks import Needs, Stack, open_stack
from sitewheels.environments.targets import open_target
from sitewheels.fetch.backend import fetch_backend
from sitewheels.fetch.crates import prepare
from sitewheels.fetch.index import obtain
from sitewheels.fetch.resolve import Platform, applicable, choose_files
from sitewheels.fetch.source import Source, fetch_source, source_from_index
from sitewheels.pipeline.model import Item, Order
from sitewheels.probe.facts import own_python


class Gatherer:
    def __init__(self, context: Context, order: Order) -> None:
        self.context, self.order = context, order
        self.items: list[Item] = []
        # Each is a question to another node, perhaps after a wait in a queue.
        self.stack = cache(self._stack)
        self.target_facts = cache(self._target_facts)

    def gather(self) -> list[Item]:
        paths = [entry for entry in self.order.listed if isinstance(entry, Path)]
        for request in [*self.order.requests, *paths]:
            self._attempt(str(request), lambda request=request: self._add_request(request))
        if listed := [entry for entry in self.order.listed if isinstance(entry, Requirement)]:
            self._attempt("the requirements", lambda: self._add_listed(listed))
        return self.items

    def _attempt(self, label: str, work: Callable[..., None]) -> None:
        item, before, started = Item(label), len(self.items), time.monotonic()
        with item.stage("fetch"):
            work()
        if item.error:
            self.items.append(item)
        elif added := self.items[before:]:
            added[0].seconds["fetch"] = (
                time.monotonic() - started - sum(each.seconds.get("fetch", 0) for each in added[1:])
            )

    def _add_request(self, request: Requirement | Path) -> None:
        source = fetch_source(self.context, request, self.order.pythons)
        extras = request.extras if isinstance(request, Requirement) else set()
        pythons = self.order.pythons or self._default_pythons([source])
        built = [self._add_build(source, stack, python) for stack in self.order.stacks for python in pythons]
        for python in dict.fromkeys(item.python for item in built if item.inputs and self.order.with_deps):
            self._add_resolved(applicable(source.project.dependencies, self._platform(python), extras), python)

    def _add_listed(self, listed: Sequence[Requirement]) -> None:
        recipes = {each.name: each for each in listed if find_recipe(self.context.site, each.name).folder}
        pythons = self.order.pythons or self._default_pythons(
            [fetch_source(self.context, each) for each in recipes.values()]
        )
        for python in pythons:
            self._add_resolved(listed, python, from_source=list(recipes))

    def _add_resolved(self, requirements: Sequence[Requirement], python: str, from_source: Sequence[str] = ()) -> None:
        for file in choose_files(
            self.context, requirements, self._platform(python),
            sdists=True, from_source=from_source, dependencies=self.order.with_deps,
        ):  # fmt: skip
            if not file.tags:
                self._add_build(source_from_index(self.context, file), self.order.stacks[0], python, exact=True)
            elif not any(
                each.python == python and each.upstream and each.upstream.name == file.filename for each in self.items
            ):
                self.items.append(Item(f"{file.project} {file.version}", python, upstream=obtain(self.context, file)))

    def _add_build(self, source: Source, stack: str, python: str, *, exact: bool = False) -> Item:
        item = Item(str(source), python)
        with item.stage("fetch"):
            item.inputs = self._inputs(source, stack, python, exact=exact or bool(self.order.pythons))
            item.python = item.inputs.python
            self.target_facts(item.python)  # an unusable target is better met before the compile
        if item.error or all(each.inputs != item.inputs for each in self.items):
            self.items.append(item)
        return item

    def _inputs(self, source: Source, stack_name: str, python: str, *, exact: bool) -> Inputs:
        context = self.context
        check_python(source, python)
        profile = self.order.profile or profiles.default_profile(source)
        rules = tuple(source.recipe.rules_for(source.project.version, profile))
        stack = self.stack(stack_name, python, needs_of(rules))
        check_stack(context, stack, source, rules, python if exact else None)
        if source.project.manifest:
            check_proc_macros(context, stack)
        prepared = prepare(context, source, rules, stack.toolchain.rust_version)
        check_crates(context, stack, source, rules, prepared.crates)
        requires = [*source.project.build_requires, *(each for rule in rules for each in rule.requires)]
        backend = fetch_backend(context, requires, stack.toolchain.facts.python)
        inputs = Inputs(source, rules, stack, prepared, backend, profile, self.order.cpu)
        profiles.prepare(context, inputs)
        return inputs

    def _default_pythons(self, sources: Sequence[Source]) -> list[str]:
        """Those that the targets have, asked for ours or else the nearest that these releases allow."""

        def fits(python: str) -> bool:
            return not any(python_objection(source, python) for source in sources)

        if chosen := list(filter(fits, self.context.site.settings.python)):
            return chosen
        minor = Version(own_python().removesuffix("t")).minor
        candidates = [own_python(), *(python for source in sources for python in fitting_pythons(source))]
        nearest_first = sorted(
            filter(fits, candidates), key=lambda each: abs(Version(each.removesuffix("t")).minor - minor)
        )
        wish = next(iter(nearest_first), own_python())
        return list(filter(fits, dict.fromkeys(facts.python for facts in self.target_facts(wish)))) or [wish]

    def _platform(self, python: str) -> Platform:
        oldest = min(self.target_facts(python), key=lambda facts: Version(facts.glibc))
        return Platform(python, oldest.glibc, oldest.machine)

    def _stack(self, name: str, python: str, needs: Needs) -> Stack:
        return open_stack(self.context, name, python, needs)

    def _target_facts(self, python: str) -> list[Facts]:

        return in_parallel(lambda name: open_target(self.context, name, python).facts(), self.order.targets)
