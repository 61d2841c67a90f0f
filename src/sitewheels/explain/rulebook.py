"""The model of the files in rules/."""

from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Literal

from sitewheels.config.loader import load, setting
from sitewheels.explain.patterns import Phrase

DIRECTORY = Path(__file__).with_name("rules")


@dataclass(frozen=True)
class Signature:
    """A phrase with conditions, which the plain `signatures` list cannot express."""

    text: str = setting("The phrase.")
    also: tuple[str, ...] = setting("It counts only if the log has one of these too.", ())
    needs: str = setting("The version that it implies.", "")
    weak: bool = setting("Other things cause it too, so it gives way to any certain cause.", False)
    in_warnings: bool = setting("It counts on a line that is only a warning.", False)


@dataclass(frozen=True)
class Rule:
    """One known cause. A line of `cause` or of a hint is left out if the log does not give one of its `{values}`."""

    id: str = setting("The rule's name in `--json`.")
    cause: str = setting("What went wrong.")
    hint: str = setting("What to do.")
    own_hint: str = setting("What to do instead, when one of our own stages failed.", "")
    signatures: tuple[str, ...] = setting("Phrases, any of which shows the cause; the most telling come first.", ())
    qualified: tuple[Signature, ...] = setting("More phrases.", ())
    hides: tuple[str, ...] = setting("Rules whose signatures are only this one's consequences.", ())
    rank: Literal["cause", "vague", "aside"] = setting("`vague` gives way to any cause; `aside` comes last.", "cause")
    module: str = setting("The module that would supply version `{needs}`.", "")

    @property
    def all_signatures(self) -> list[Signature]:
        return [*map(Signature, self.signatures), *self.qualified]


@dataclass(frozen=True)
class Rulebook:
    rule: tuple[Rule, ...] = setting("The rules.", ())
    context: tuple[str, ...] = setting("Phrases that give values to every rule; the most telling come first.", ())
    errors: tuple[str, ...] = setting("Phrases that mark an error line, for when no rule fits.", ())
    successes: tuple[str, ...] = setting("Phrases after which earlier signatures do not count...", ())
    failures: tuple[str, ...] = setting("...unless the log has one of these.", ())

    @cached_property
    def phrases(self) -> tuple[set[Phrase], set[Phrase]]:
        """Two sets: all the phrases to look for, and those of them that also count on warning lines."""
        signatures = [signature for rule in self.rule for signature in rule.all_signatures]
        lenient = {*self.context, *(signature.text for signature in signatures if signature.in_warnings)}
        strict = {*self.errors, *self.successes, *self.failures}
        strict |= {text for signature in signatures for text in (signature.text, *signature.also)}
        return set(map(Phrase, strict | lenient)), set(map(Phrase, lenient))


@cache
def rulebook() -> Rulebook:
    books = [load(Rulebook, file) for file in sorted(DIRECTORY.glob("*.toml"))]
    return Rulebook(**{name: sum((getattr(book, name) for book in books), ()) for name in vars(Rulebook())})
