"""The column of words in a list that has other columns too, without its titles, header and totals."""

import csv
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from babbling_baby.settings import Settings
from shared.data.formats import blamed_on, format_of
from shared.data.symbols import is_letter
from shared.errors import UserError, require

Item = TypeVar("Item")
Row = list[str]

SAMPLED_ROWS = 500
ROWS_ABOVE_A_HEADER = 20
HEADINGS = ("word", "words", "name", "names", "term", "lemma", "token", "entry", "headword", "text")
TOTAL = re.compile(r"(grand |sub-?)?(totals?|sum)( .*)?:?", re.IGNORECASE)
YEAR = re.compile(r"(19|20)\d\d")
NUMBER_FIRST = re.compile(r"([^\w\s]*\d[\d\W]*|[-*•])\s+(?P<word>.+?)(\s+[\d\W]+)?")
NUMBER_LAST = re.compile(r"(?P<word>.+?):?\s+(?P<count>\W?\d[\d\W]*([eE][-+]?\d+)?)")


def has_letter(text: str) -> bool:
    return text.isalpha() or any(map(is_letter, text))


def _has_digit(text: str) -> bool:
    return any(map(str.isdigit, text))


def _sample(items: Sequence[Item]) -> Sequence[Item]:
    return items[:: len(items) // SAMPLED_ROWS + 1]


def most(items: Sequence[Item], test: Callable[[Item], object]) -> bool:
    """Whether over half of the items pass a test, judged by a sample of them."""
    sample = _sample(items)
    return 2 * sum(bool(test(item)) for item in sample) > len(sample)


def word_column(lines: list[str], path: Path, settings: Settings) -> tuple[list[str], str] | None:
    """The words of a table, and where in it they were. None if the lines are not a table."""
    is_sheet = format_of(path.name) in (".csv", ".tsv")
    rows = _rows(lines, path, is_sheet)
    if not rows:
        return None
    width = max(map(len, _sample(rows)))
    rows = [row + [""] * (width - len(row)) for row in rows if any(row)]
    numbers = [at for at in range(width) if most(rows, lambda row, at=at: _has_digit(row[at]))]  # type: ignore[misc]
    candidates = _word_like_columns(rows, numbers, width)

    asked = settings.column[0] if isinstance(settings.column, tuple) else settings.column
    if named := _header(rows, asked, is_sheet or bool(numbers)):
        place, column = named
        header = rows[place]
        rows = [row for row in rows[place + 1 :] if row != header]
        where = f"the column {header[column]!r}"
    elif asked and is_sheet:
        raise UserError(f"{path.name} has no column {asked!r}")
    elif len(candidates) == 1 or (candidates and (numbers or most(lines, lambda line: "\t" in line))):
        column = candidates[0]
        where = f"column {column + 1}"
    else:
        require(candidates or not is_sheet, f"{path.name} has no column of words")
        unclear = is_sheet and len(rows) > 1 and settings.entries == "auto"
        require(not unclear, f"{path.name} has several columns: name one with --column, or pass --entries words")
        return None

    numbers = [at for at in numbers if at != column]
    body = _body(rows, column, numbers, bool(named)) if numbers else rows
    left_out = f", without {len(rows) - len(body):,} rows of titles or totals" if len(body) < len(rows) else ""
    return [row[column] for row in body], f"{where} of a table{left_out}"


def _rows(lines: list[str], path: Path, is_sheet: bool) -> list[Row]:
    """The lines cut into cells: at a delimiter that most have, or else between a word and its number or bullet."""
    for delimiter in "\t;|,":
        if most(lines, lambda line, delimiter=delimiter: delimiter in line):  # type: ignore[misc]
            if delimiter == "," and not is_sheet and most(lines, _has_only_grouping_commas):
                break
            if is_sheet and delimiter != "\t":
                return _csv_rows(lines, delimiter, path)
            return [_cells(line, delimiter) for line in lines]
    stripped = [line.strip() for line in lines]
    if most(stripped, NUMBER_FIRST.fullmatch):
        return [[m["word"], m[1]] if (m := NUMBER_FIRST.fullmatch(line)) else [line] for line in stripped]
    if most(stripped, NUMBER_LAST.fullmatch):
        return [[m["word"], m["count"]] if (m := NUMBER_LAST.fullmatch(line)) else [line] for line in stripped]
    return [_cells(line, "\t") for line in lines] if is_sheet else []


def _has_only_grouping_commas(line: str) -> bool:
    """As in `otter 12,500`, whose comma parts no cells."""
    return all(has_letter(part) != ("," in part or _has_digit(part)) for part in line.split()) and " " in line.strip()


def _csv_rows(lines: list[str], delimiter: str, path: Path) -> list[Row]:
    """In a CSV file a quoted cell may run over several lines."""
    reader = csv.reader(
        (line.strip() + "\n" for line in lines), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    with blamed_on(path.name):
        return [[cell.strip() for cell in row] for row in reader]


def _cells(line: str, delimiter: str) -> Row:
    """A line is parsed alone, so that a stray quote cannot swallow the lines after it."""
    quoted = '"' in line and len(line) < csv.field_size_limit()
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if quoted else line.split(delimiter)
    return [cell.strip() for cell in cells]


def _word_like_columns(rows: list[Row], numbers: list[int], width: int) -> list[int]:
    """The columns of letters, but for those that repeat a few tags, such as `noun` and `verb`."""
    variety = {}
    for at in set(range(width)) - set(numbers):
        cells = [row[at] for row in _sample(rows)]
        if most(cells, has_letter):
            variety[at] = len(set(cells))
    return [at for at in sorted(variety) if 2 * variety[at] > max(variety.values())]


def _header(rows: list[Row], column: str | None, may_have_one: bool) -> tuple[int, int] | None:
    """The places of the row that names the column of words, and of that column."""
    for heading in [column.casefold()] if column else HEADINGS if may_have_one else []:
        for place, row in enumerate(rows[:ROWS_ABOVE_A_HEADER]):
            cells = [cell.casefold() for cell in row]
            figures = [cell for cell in row if _has_digit(cell) and not has_letter(cell)]
            is_data = figures and not (len(figures) > 1 and all(map(YEAR.fullmatch, figures)))
            # With one column, nothing but its place tells a heading from the word "name".
            if heading in cells and (column or not (is_data or (place and len(row) == 1))):
                return place, cells.index(heading)
    return None


def _body(rows: list[Row], column: int, numbers: list[int], below_header: bool) -> list[Row]:
    """Leave out titles and a header above the first row with a number, notes below the last, and totals."""
    numbered = [place for place, row in enumerate(rows) if any(_has_digit(row[at]) for at in numbers)]
    if not numbered:
        return rows
    below = [row for row in rows[numbered[-1] + 1 :] if row[column].isalpha() and not TOTAL.fullmatch(row[column])]
    rows = rows[0 if below_header else numbered[0] : numbered[-1] + 1]
    return [row for row in rows if not (TOTAL.fullmatch(row[column]) and _is_total(row, rows, numbers))] + below


def _is_total(row: Row, rows: list[Row], numbers: list[int]) -> bool:
    """`total` is also a word. As a label it has the largest figure of a column, or lacks one that the others have."""
    for at in numbers:
        if not _has_digit(row[at]):
            return True
        others = [_size(other[at]) for other in rows if other is not row and not TOTAL.fullmatch(other[0])]
        is_rank = others == sorted(others) and len(set(others)) > 1 and _size(row[at]) == max(others) + 1
        if (
            others
            and _size(row[at]) > max(others)
            and not is_rank
            and (row is rows[-1] or _size(row[at]) >= sum(others))
        ):
            return True
    return False


def _size(cell: str) -> int:
    """A figure's digits as one number, whatever stands between them. That is enough to compare a column's cells."""
    return int("".join(filter(str.isdecimal, cell))[:30] or 0)
