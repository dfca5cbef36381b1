"""CSV and TSV files as people and spreadsheets save them: any delimiter, title rows, with or without quoting."""

import csv
import itertools
import tempfile
from collections.abc import Iterable, Iterator
from typing import IO, Any, NamedTuple

from shared.data.fields import USUAL_NAMES, Columns, asked_for, fold
from shared.errors import UserError

DELIMITERS = ",;\t|"
SAMPLED_LINES = 200
MOST_TITLE_ROWS = 20


class Layout(NamedTuple):
    named: bool
    """Whether the header names a text column."""
    delimiter: str
    header: list[str]
    start: int
    """The rows before the first row of data: titles and the header."""

    @property
    def spaced(self) -> bool:
        """Whether the file was typed with a space after each delimiter."""
        return len(self.header) > 1 and all(name.startswith(" ") for name in self.header[1:])

    def reader(self, lines: Iterable[str], **options: Any) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.spaced, **options)


def rows(lines: Iterator[str], name: str, columns: Columns) -> Iterator[dict[str, str]]:
    """Yield each row by the names of its columns. Where there is no header, they are named 1, 2, 3 and so on."""
    csv.field_size_limit(1 << 30)
    head = list(itertools.islice(lines, SAMPLED_LINES))
    if not "".join(head).strip():
        return
    delimiters = sorted(DELIMITERS, key=lambda mark: (mark == "\t") != (".tsv" in name.lower()))
    layouts = [_layout(head, delimiter, columns) for delimiter in delimiters]
    layout = max(layouts, key=lambda found: (found.named, _regular_width(head, found)))
    if layout.delimiter != "\t":
        yield from _records(itertools.chain(head, lines), name, layout, quoted=True)
        return
    with tempfile.TemporaryFile("w+", encoding="utf-8") as copy:  # whether quotes are text takes a pass of its own
        copy.writelines(itertools.chain(head, lines))
        quoted = _is_quoted(copy, layout)
        copy.seek(0)
        yield from _records(copy, name, layout, quoted)


def _is_label(cell: str) -> bool:
    """Whether a cell could name a column: a few words, which are not a sentence or a number."""
    short = len(cell) <= 40 and len(cell.split()) <= 4
    return short and any(map(str.isalpha, cell)) and not cell.endswith(tuple(".!?。！？"))


def _layout(head: list[str], delimiter: str, columns: Columns) -> Layout:
    """Find the header of a table that has this delimiter."""
    table = list(itertools.islice(csv.reader(head, delimiter=delimiter), MOST_TITLE_ROWS))
    filled = [[cell.strip() for cell in row if cell.strip()] for row in table]
    for at, cells in enumerate(filled):
        if columns:
            named = any(asked_for(columns, cells)) and not _by_number(columns)
        else:
            named = any(fold(cell) in USUAL_NAMES for cell in cells) and (at == 0 or all(map(_is_label, cells)))
        in_a_list = len(table[at]) == 1 and at > 1 and filled[at - 1]  # such as "story", among other words
        if named and not in_a_list:
            return Layout(True, delimiter, table[at], at + 1)

    first = next((at for at, cells in enumerate(filled) if cells), 0)
    # A header names every column but perhaps the first, where pandas writes its index.
    widest = max(range(len(table)), key=lambda at: sum(bool(cell.strip()) for cell in table[at][1:]))
    widest = max(widest, first)
    for at in (widest, first):
        if filled[at] and all(map(_is_label, filled[at])) and not _by_number(columns):
            return Layout(False, delimiter, table[at], at + 1)
    return Layout(False, delimiter, [str(number + 1) for number in range(len(table[widest]))], first)


def _by_number(columns: Columns) -> bool:
    return "".join(columns or "").replace(",", "").isdigit()


def _regular_width(head: list[str], layout: Layout) -> int:
    """Count the columns of a layout, or give 0 if its delimiter looks like the punctuation of prose."""
    width = len(layout.header)
    if layout.named or width == 1:
        return width
    table = [row for row in layout.reader(head) if row][layout.start :]
    fitting = [row for row in table if len(row) == width and not row[-1].startswith(" ")]
    return width if len(fitting) >= 0.8 * len(table) else 0


def _is_quoted(file: IO[str], layout: Layout) -> bool:
    """Whether a TSV file quotes its cells, as spreadsheets do. In many, such as Tatoeba's, a quote is just text.

    It does if it parses as quoted, and either its rows only line up that way or its quotes have a writer's reasons.
    """

    def lines() -> Iterator[str]:
        file.seek(0)
        return (line for line in itertools.islice(file, max(layout.start - 1, 0), None) if line.strip())

    width = len(layout.header)
    if not any('"' in line for line in lines()):
        return False
    try:
        widths = set(map(len, layout.reader(lines(), strict=True)))
    except csv.Error:
        return False
    if width == 1 or next(lines()).startswith('"'):
        return True
    if widths == {width} and any(line.count("\t") + 1 != width for line in lines()):
        return True
    cells = (cell for line in lines() if '"' in line for cell in line.rstrip("\n").split("\t") if '"' in cell)
    return all(cell[0] == cell[-1] == '"' and any(mark in cell[1:-1] for mark in '",') for cell in cells)


def _records(lines: Iterable[str], name: str, layout: Layout, quoted: bool) -> Iterator[dict[str, str]]:
    quoting = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    reader = layout.reader(lines, quoting=quoting, strict=True)
    header = [name.strip() for name in layout.header]
    width = len(header)
    try:
        for row in itertools.islice(reader, layout.start, None):
            if width == 1:  # prose with no quoting: its commas are not delimiters
                row = [layout.delimiter.join(row)]
            if any(row[width:]):
                raise csv.Error("more fields than the header")
            if any(row) and (row != header or width == 1):
                yield dict(zip(header, row, strict=False))
    except csv.Error as error:
        raise UserError(f"{name}: line {reader.line_num} is not valid CSV ({error}); quote its text") from None
