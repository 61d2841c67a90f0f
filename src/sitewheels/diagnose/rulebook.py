"""The model of the files in rules/."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from sitewheels.config.loader import load, setting
from sitewheels.diagnose.patterns import Phrase

FOLDER = Path(__file__).with_name("rules")


@dataclass(frozen=True)
class Sign:
    """A phrase that needs more said about it than `signs` can hold."""

    text: str = setting("The phrase.")
    also: tuple[str, ...] = setting("It counts only if the log has one of these too.", ())
    needs: str = setting("The version that it implies.", "")
    weak: bool = setting("Other things cause it too, so it gives way to any certain cause.", False)
    in_warnings: bool = setting("It counts on a line that is only a warning.", False)


@dataclass(frozen=True)
class Rule:
    """In `cause` and the cures, a line is left out if the log does not give one of its `{values}`."""

    id: str = setting("The rule's name in `--json`.")
    cause: str = setting("What went wrong.")
    cure: str = setting("What to do.")
    own_cure: str = setting("What to do instead, when one of our own stages failed.", "")
    signs: tuple[str, ...] = setting("Phrases, any of which shows the cause; the most telling come first.", ())
    qualified: tuple[Sign, ...] = setting("More phrases.", ())
    hides: tuple[str, ...] = setting("Rules whose signs are only this one's consequences.", ())
    rank: Literal["cause", "vague", "aside"] = setting("`vague` gives way to any cause; `aside` comes last.", "cause")
    module: str = setting("The module that would supply version `{needs}`.", "")

    @property
    def all_signs(self) -> list[Sign]:
        return [*map(Sign, self.signs), *self.qualified]


@dataclass(frozen=True)
class Rulebook:
    rule: tuple[Rule, ...] = setting("The rules.", ())
    context: tuple[str, ...] = setting("Phrases that give values to every rule; the most telling come first.", ())
    errors: tuple[str, ...] = setting("Phrases that mark an error line, for when no rule fits.", ())
    successes: tuple[str, ...] = setting("Phrases after which earlier signs do not count...", ())
    failures: tuple[str, ...] = setting("...unless the log has one of these.", ())

    @cached_property
    def phrases(self) -> tuple[set[Phrase], set[Phrase]]:
        """All phrases, and those that count in warnings."""
        signs = [sign for rule in self.rule for sign in rule.all_signs]
        lenient = {*self.context, *(sign.text for sign in signs if sign.in_warnings)}
        strict = {*self.errors, *self.successes, *self.failures}
        strict |= {text for sign in signs for text in (sign.text, *sign.also)}
        return set(map(Phrase, strict | lenient)), set(map(Phrase, lenient))


@cache
def rulebook() -> Rulebook:
    books = [load(Rulebook, file) for file in sorted(FOLDER.glob("*.toml"))]
    return Rulebook(**{name: sum((getattr(book, name) for book in books), ()) for name in vars(Rulebook())})
