"""Finding the text in records, whether they come from JSON, a table, Parquet or Arrow."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any

import tyro

from shared.data.account import Account
from shared.data.cleaning import clean
from shared.errors import UserError

Columns = Annotated[tuple[str, ...] | str | None, tyro.conf.arg(metavar="NAME [NAME ...]")]
"""What --column takes: the name of a field, or several to be joined in order."""
USUAL_NAMES = (
    *("text", "story", "story_zh", "content", "body", "document", "sentence", "word", "words"),
    *("messages", "conversations", "conversation"),
)
QUESTIONS = ("instruction", "prompt", "question")
CONTEXTS = ("input", "context")
ANSWERS = ("output", "response", "completion", "answer")
"""A record with a question and an answer is instruction data: its text is question, context and answer."""
TURN_NAMES = ("content", "value", "text", "message", "utterance", "parts")
"""Where a turn of a chat keeps what was said."""
IDENTIFIER = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|url))$|[a-z]Id$")
NUMBER = re.compile(r"[-+]?[\d.,]+[eE][-+]?\d+")
SAMPLED_ROWS = 200


class NoTextField(UserError):
    """The records have no field that is plainly their text."""


def fold(name: str) -> str:
    """Return the form in which the names of fields are compared."""
    return clean(name).casefold()


def asked_for(columns: Columns, names: Iterable[str]) -> list[str | None]:
    """Match each name given to --column with one of `names`, or with None. `a,b` is two names, unless it is one."""
    spelling = {fold(name): name for name in names}
    given = [columns] if isinstance(columns, str) else columns or ()
    wanted = [part for name in given for part in ([name] if fold(name) in spelling else name.split(","))]
    return [spelling.get(fold(name)) for name in wanted]


def texts(rows: Iterable[Any], name: str, columns: Columns, account: Account) -> Iterator[str]:
    """Yield the text of each row of the file `name`. The first rows decide which fields that is."""
    rows = iter(rows)
    head = list(itertools.islice(rows, SAMPLED_ROWS))
    rows = itertools.chain(head, rows)
    records = [row for row in head if isinstance(row, dict)]
    if any(isinstance(value, dict) for record in records for value in record.values()):
        records, rows = list(map(_flat, records)), map(_flat, rows)
    chosen = _choose(records, name, columns) if records else []
    for field in chosen:
        account.use_field(field)
    guessed = bool(chosen) and not columns and not _by_name(chosen)

    for row in rows:
        if not isinstance(row, dict):
            text = _as_text(row)
        elif guessed and (better := _by_name(list(row))):
            raise UserError(f"{name} has {better[0]!r} only in its later rows: pass --column")
        else:
            text = _joined([row.get(field) for field in chosen])
            if not text:  # files are often pasted together from sources that name the field differently
                others = [field for field in asked_for(columns, row) if field] if columns else _by_name(list(row))
                text = _joined([row[field] for field in others])
        account.empty_rows += not text
        yield text


def _choose(records: list[dict[str, Any]], name: str, columns: Columns) -> list[str]:
    """Take the fields that were asked for, else those with a usual name, else the only one that holds words."""
    names = list(dict.fromkeys(itertools.chain.from_iterable(records)))
    if columns:
        found = asked_for(columns, names)
        if None not in found:
            return list(filter(None, found))
        problem = f"lacks the column {columns if isinstance(columns, str) else ' or '.join(columns)}"
    else:
        if usual := _by_name(names):
            return usual
        worded = [field for field in names if _holds_words([record.get(field) for record in records])]
        candidates = [field for field in worded if not IDENTIFIER.search(field)] if len(names) > 1 else names
        if len(candidates) == 1:
            return candidates
        problem = "has no obvious text column"
    raise NoTextField(f"{name} {problem}: pass --column with one or more of {', '.join(map(repr, names))[:300]}")


def _by_name(names: Sequence[str]) -> list[str]:
    """Return the fields whose names alone show them to be the text, if there are such."""
    spelling = {fold(name): name for name in names}

    def among(wanted: Sequence[str]) -> list[str]:
        return [spelling[name] for name in wanted if name in spelling]

    if "text" in spelling:
        return among(["text"])
    if len(among(USUAL_NAMES)) == 1:
        return among(USUAL_NAMES)
    if among(ANSWERS) and among(QUESTIONS + CONTEXTS):
        return among(QUESTIONS + CONTEXTS + ANSWERS)
    return []


def _flat(row: Any) -> Any:
    """Turn {"a": {"b": 1}} into {"a.b": 1}, so that --column can name a nested field."""
    if not isinstance(row, dict):
        return row
    flat: dict[str, Any] = {}
    for name, value in row.items():
        if isinstance(value, dict):
            flat |= {f"{name}.{inner}": item for inner, item in _flat(value).items()}
        else:
            flat[name] = value
    return flat


def _as_text(value: Any) -> str:
    """A list, such as the turns of a chat, gives a line to each of its items."""
    if isinstance(value, str):
        return value
    if isinstance(value, list):
        return _joined(value)
    if isinstance(value, dict):
        return _as_text(next((value[name] for name in TURN_NAMES if name in value), None))
    return "" if value is None or isinstance(value, bytes | bool) else str(value)


def _joined(values: list[Any]) -> str:
    return "\n".join(filter(None, map(_as_text, values)))


def _holds_words(values: list[Any]) -> bool:
    """Whether most of a field's values have letters, unlike a column of numbers with an "n/a" or a "1e-3" in it."""
    filled = list(filter(None, map(_as_text, values)))
    worded = [text for text in filled if any(map(str.isalpha, text)) and not NUMBER.fullmatch(text)]
    return 2 * len(worded) > len(filled)
