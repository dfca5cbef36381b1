"""What was read and what was left out, so that every run can say so."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

MOST_NAMED = 3


@dataclass
class Account:
    """The readers fill this in as they go."""

    used: list[str] = field(default_factory=list)
    """The names of the files that were read."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason, for each file or folder that was not."""
    fields: list[str] = field(default_factory=list)
    """The fields of records that the text was taken from."""
    empty_rows: int = 0

    def use_field(self, name: str) -> None:
        if name not in self.fields:
            self.fields.append(name)

    def add(self, other: "Account") -> None:
        self.used += other.used
        self.skipped |= other.skipped
        self.empty_rows += other.empty_rows
        for name in other.fields:
            self.use_field(name)

    def sentences(self) -> list[str]:
        """Put the account into words for the user."""
        said = []
        if self.used:
            noun = "field" if len(self.fields) == 1 else "fields"
            fields = f", {noun} {_some([repr(name) for name in self.fields])}" if self.fields else ""
            said.append(f"Read {counted(len(self.used), 'file')} ({_some(self.used)}){fields}.")
        if self.empty_rows:
            said.append(f"Skipped {counted(self.empty_rows, 'row')} with no text.")
        by_reason = defaultdict(list)
        for name, reason in self.skipped.items():
            if name not in self.used:
                by_reason[reason].append(name)
        return said + [f"Skipped {len(names):,} ({_some(names)}): {reason}." for reason, names in by_reason.items()]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
