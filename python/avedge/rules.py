"""A command's rule, and which of two records of it is the later."""

from collections.abc import Mapping
from dataclasses import dataclass

BOTH, VOICE_ONLY, PRIORITY, WAKE = "both", "voice-only", "priority", "wake"
ONLY = "-only"  # follows the name of the one stream that may give the command
RULES = (BOTH, VOICE_ONLY, PRIORITY, WAKE)
NO_RULE = "none"


@dataclass(frozen=True)
class Ruling:
    """What was last decided for a command.

    Folders and models each hold a copy, on machines whose clocks may disagree, so changes are counted and not timed.
    A removal is recorded too, or an older copy would bring the rule back.
    """

    rule: str  # one of RULES, or NO_RULE
    revision: int = 0  # 0 where it was typed by hand

    def changed_to(self, rule: str) -> "Ruling":
        return self if rule == self.rule else Ruling(rule, self.revision + 1)


UNRULED = Ruling(NO_RULE)
Rulings = dict[str, Ruling]  # by command


def merged(folder: Mapping[str, Ruling], model: Mapping[str, Ruling]) -> Rulings:
    """Each command's later ruling. The folder's wins a tie, as that is the one which people edit."""
    rulings = dict(model)
    for name, own in folder.items():
        other = model.get(name, UNRULED)
        if own.revision > other.revision:
            rulings[name] = own
        elif own.revision in (0, other.revision):
            rulings[name] = other.changed_to(own.rule)
    return dict(sorted(rulings.items()))


def pulled(laptop: Mapping[str, Ruling], board: Mapping[str, Ruling]) -> tuple[Rulings, list[str]]:
    """The rulings that replace the laptop's, and the commands that each side changed unaware of the other.

    For those, a rule outlasts a removal, and otherwise the laptop's stays.
    """
    due, clashes = Rulings(), []
    for name, there in board.items():
        here, revision = laptop.get(name), max(there.revision, 1)
        if here is None or revision > max(here.revision, 1):
            due[name] = Ruling(there.rule, revision)
        elif revision == max(here.revision, 1) and there.rule != here.rule:
            due[name] = Ruling(there.rule if here.rule == NO_RULE else here.rule, revision + 1)
            clashes.append(name)
    return due, clashes


def in_force(rulings: Mapping[str, Ruling]) -> dict[str, str]:
    return {name: ruling.rule for name, ruling in rulings.items() if ruling.rule != NO_RULE}
