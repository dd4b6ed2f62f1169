"""Write results as the rows of a TSV file or an Excel workbook, which `espst new` can read."""

import csv
import io
import re
from collections.abc import Mapping, Sequence

Row = Mapping[str, str | float | None]

# A spreadsheet would take these for formulas. The word joiner before them is invisible.
_FORMULA = re.compile(r"^(?=[=+@-])")
_WIDE, _NARROW = 45, 14  # characters


def tsv(rows: Sequence[Row], headings: Sequence[str]) -> bytes:
    """It starts with a byte order mark, without which Excel would not read it as UTF-8."""

    def cell(value: str | float | None) -> str | float | None:
        return _FORMULA.sub("\u2060", value) if isinstance(value, str) else value

    writer = csv.writer(text := io.StringIO(), delimiter="\t", lineterminator="\n")
    writer.writerows([headings, *([cell(row.get(name)) for name in headings] for row in rows)])
    return text.getvalue().encode("utf-8-sig", "surrogateescape")


def xlsx(rows: Sequence[Row], headings: Sequence[str]) -> bytes:
    import xlsxwriter

    with xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        sheet, as_text = book.add_worksheet("segments"), book.add_format({"num_format": "@"})
        sheet.write_row(0, 0, headings, book.add_format({"bold": True}))
        sheet.freeze_panes(1, 0)
        for column, name in enumerate(headings):
            values = [row.get(name) for row in rows]
            is_wide = any(len(str(value)) > _NARROW for value in values)
            sheet.set_column(column, column, _WIDE if is_wide else _NARROW)
            for number, value in enumerate(values, 1):
                if isinstance(value, str):  # and it stays text when someone corrects it
                    text = value.encode(errors="replace").decode()
                    sheet.write_string(number, column, text, as_text)
                elif value is not None:
                    sheet.write_number(number, column, value)
    return file.getvalue()


WRITERS = {"tsv": tsv, "xlsx": xlsx}
