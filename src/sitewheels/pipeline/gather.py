"""The fetch stage: from an order to items that need no more network."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Literal, TypeVar

from packaging.requirements import Requirement
from packaging.version import Version

from sitewheels import ui
from sitewheels.compile import profiles, suitability
from sitewheels.compile.inputs import Inputs
from sitewheels.config.recipe import Rule, find_recipe
from sitewheels.context import Context
from sitewheels.diagnose.preflight import check_proc_macros
from sitewheels.environments.conda import MACHINE
from sitewheels.environments.facts import Facts
from sitewheels.environments.process import in_parallel
from sitewheels.environments.stacks import PORTABLE_RUST, Needs, Stack, open_stack
from sitewheels.environments.targets import open_target
from sitewheels.errors import BadInput, Unusable
from sitewheels.fetch.backend import fetch_backend
from sitewheels.fetch.crates import prepare
from sitewheels.fetch.index import obtain
from sitewheels.fetch.resolve import Platform, applicable, choose_files, resolve
from sitewheels.fetch.source import Source, fetch_source, source_from_index
from sitewheels.pipeline.model import Item, Order
from sitewheels.probe.facts import own_python

T = TypeVar("T")
# A build asks each stack and target what it has. A fetch may be on a machine that lacks them. A plan asks none.
Purpose = Literal["build", "fetch", "plan"]


class Gatherer:
    def __init__(self, context: Context, order: Order, purpose: Purpose) -> None:
        self.context, self.order, self.purpose = context, order, purpose
        self.items: list[Item] = []
        # Each is a question to another node, perhaps after a wait in a queue.
        self.target_facts = cache(self._target_facts)
        self._stacks: dict[object, Stack] = {}

    def gather(self) -> list[Item]:
        paths = [entry for entry in self.order.listed if isinstance(entry, Path)]
        for request in [*self.order.requests, *paths]:
            self._attempt(str(request), partial(self._add_request, request))
        if listed := [entry for entry in self.order.listed if isinstance(entry, Requirement)]:
            self._attempt("the requirements", partial(self._add_listed, listed))
        return self.items

    def _attempt(self, label: str, work: Callable[[], None]) -> None:
        item, before, started = Item(label), len(self.items), time.monotonic()
        with item.stage("fetch"):
            work()
        if item.error:
            self.items.append(item)
        elif added := self.items[before:]:
            others = sum(each.seconds.get("fetch", 0) for each in added[1:])
            added[0].seconds["fetch"] = time.monotonic() - started - others

    def _add_request(self, request: Requirement | Path) -> None:
        source = fetch_source(self.context, request, self.order.pythons)
        extras = request.extras if isinstance(request, Requirement) else set()
        pythons = self.order.pythons or self._default_pythons([source])
        built = [self._add_build(source, stack, python) for stack in self.order.stacks for python in pythons]
        for python in dict.fromkeys(item.python for item in built if not item.error and self.order.with_deps):
            self._add_resolved(applicable(source.project.dependencies, self._platform(python), extras), python)

    def _add_listed(self, listed: Sequence[Requirement]) -> None:
        recipes = {each.name: each for each in listed if find_recipe(self.context.site, each.name).folder}
        sources = [] if self.order.pythons else [fetch_source(self.context, each) for each in recipes.values()]
        for python in self.order.pythons or self._default_pythons(sources):
            self._add_resolved(listed, python, from_source=list(recipes))

    def _add_resolved(self, requirements: Sequence[Requirement], python: str, from_source: Sequence[str] = ()) -> None:
        for file in choose_files(
            self.context, requirements, self._platform(python),
            sdists=True, from_source=from_source, dependencies=self.order.with_deps,
        ):  # fmt: skip
            label = f"{file.project} {file.version}"
            if any((each.label, each.python) == (label, python) for each in self.items):
                continue
            if file.tags:
                self.items.append(Item(label, python, upstream=obtain(self.context, file)))
            else:
                self._add_build(source_from_index(self.context, file), self.order.stacks[0], python, exact=True)

    def _add_build(self, source: Source, stack: str, python: str, *, exact: bool = False) -> Item:
        item = Item(str(source), python, source, profile=self.order.profile or profiles.default_profile(source))
        with item.stage("fetch"):
            suitability.check_python(source, python)
            rules = tuple(source.recipe.rules_for(source.project.version, item.profile))
            item.stack = self._stack(stack, python, suitability.needs_of(rules))
            if self._ask(lambda: item.stack and item.stack.toolchain):
                wanted = python if exact or self.order.pythons else None
                item.inputs = self._inputs(source, rules, item.stack, item.profile, wanted)
                item.python = item.inputs.python
            elif self.purpose == "fetch":
                prepare(self.context, source, rules, suitability.oldest_rust(rules) or Version(PORTABLE_RUST))
                self._backend(source, rules, python)
                profiles.fetch_sources(self.context, rules, item.profile)
            self.target_facts(item.python)  # an unusable target is better met before the compile
            if self.purpose == "fetch":
                with suppress(BadInput):  # the smoke test turns to them if the package does not import alone
                    resolve(self.context, source.project.dependencies, self._platform(item.python))
        if not item.inputs or all(each.inputs != item.inputs for each in self.items):
            self.items.append(item)
        return item

    def _inputs(
        self, source: Source, rules: tuple[Rule, ...], stack: Stack, profile: str, python: str | None
    ) -> Inputs:
        context, toolchain = self.context, stack.toolchain
        suitability.check_stack(context, stack, source, rules, python)
        if source.project.manifest:
            check_proc_macros(context, stack)
        prepared = prepare(context, source, rules, toolchain.rust_version)
        suitability.check_crates(context, stack, source, rules, prepared.crates)
        backend = self._backend(source, rules, toolchain.facts.python)
        inputs = Inputs(source, rules, stack, prepared, backend, profile, self.order.cpu)
        profiles.prepare(context, inputs)
        return inputs

    def _backend(self, source: Source, rules: Sequence[Rule], python: str) -> Path:
        added = [requirement for rule in rules for requirement in rule.requires]
        return fetch_backend(self.context, [*source.project.build_requires, *added], python)

    def _default_pythons(self, sources: Sequence[Source]) -> list[str]:
        """The site's, or those that the targets have when asked for ours or the nearest that these releases allow."""

        def fits(python: str) -> bool:
            return not any(suitability.python_objection(source, python) for source in sources)

        def minor(python: str) -> int:
            return Version(python.removesuffix("t")).minor

        if chosen := list(filter(fits, self.context.site.settings.python)):
            return chosen
        candidates = filter(fits, [own_python(), *suitability.KNOWN_PYTHONS])
        wish = min(candidates, key=lambda each: abs(minor(each) - minor(own_python())), default=own_python())
        return list(filter(fits, dict.fromkeys(facts.python for facts in self.target_facts(wish)))) or [wish]

    def _platform(self, python: str) -> Platform:
        known = [Platform(python, facts.glibc, facts.machine) for facts in self.target_facts(python)]
        return min(known, key=lambda each: Version(each.glibc), default=Platform(python, "2.17", MACHINE))

    def _stack(self, name: str, python: str, needs: Needs) -> Stack:
        """Releases that get the same commands share a stack, and so its answer."""
        stack = open_stack(self.context, name, python, needs)
        environment = stack.environment
        return self._stacks.setdefault((name, environment.interpreter, repr(environment.layers)), stack)

    def _target_facts(self, python: str) -> list[Facts]:
        targets = [open_target(self.context, name, python) for name in self.order.targets]
        for target in targets if self.purpose == "fetch" else ():  # whose facts may be known already
            self._ask(target.environment.prepare)
        return list(filter(None, in_parallel(lambda target: self._ask(target.facts), targets)))

    def _ask(self, question: Callable[[], T]) -> T | None:
        try:
            return None if self.purpose == "plan" else question()
        except Unusable as error:
            if self.purpose == "build":
                raise
            ui.warn(f"{error.what}; fetching without knowing what it has")
            return None
