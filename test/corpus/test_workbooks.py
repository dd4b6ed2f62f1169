"""Excel and OpenDocument workbooks as a corpus."""

import datetime
import zipfile

import pytest
import xlsxwriter

import tones
from corpora import read_whole, rows_of
from espst.base.errors import InputError

HEADER = ["audio", "start", "end", "transcript"]
SPACES = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
    for name in ("office", "table", "text")
)


@pytest.fixture
def folder(tmp_path):
    return tones.write(tmp_path / "12.wav", tones.hiss(1)).parent


def write_xlsx(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "mm:ss.0"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


def write_ods(path, rows, doctype=""):
    """A cell is a text, or the attributes of one with no text."""

    def cell(own):
        if own.startswith(("office:", "table:")):
            return f"<table:table-cell {own}/>"
        text = f"<text:p>{own}</text:p>"
        return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'

    body = "".join(f"<table:table-row>{''.join(map(cell, own))}</table:table-row>" for own in rows)
    body = (
        f'<office:spreadsheet><table:table table:name="a">{body}</table:table></office:spreadsheet>'
    )
    whole = f"<office:document-content {SPACES}><office:body>{body}</office:body>"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr("content.xml", f"{doctype}{whole}</office:document-content>")
    return path


@pytest.mark.parametrize(
    ("start", "end"),
    [
        (83.5, 85),
        ("1:23.5", "85,0"),
        (datetime.time(0, 1, 23, 500_000), datetime.time(0, 1, 25)),
        (datetime.timedelta(seconds=83.5), datetime.timedelta(seconds=85)),
    ],
)
def test_times_and_numbers_in_cells(folder, start, end):
    rows = [["My corpus"], [], HEADER, [12, start, end, 7], [], [None] * 4]
    assert rows_of(write_xlsx(folder / "t.xlsx", {"a": rows})) == [(83.5, 85, "", "7", "")]


def test_minutes_and_seconds_that_excel_took_for_hours_and_minutes(folder):
    rows = [HEADER, ["12.wav", datetime.time(1, 23), datetime.time(1, 25), "na"]]
    assert rows_of(write_xlsx(folder / "t.xlsx", {"a": rows})) == [(83, 85, "", "na", "")]


def test_every_sheet_with_a_header_is_read(folder):
    sheets = {"notes": [["to do"]], "train": [HEADER, [12, 0, 1, "na"]]}
    path = write_xlsx(folder / "t.xlsx", sheets | {"test": [HEADER, [12, 1, 2, "ku"]]})
    found = [(own.transcript, own.split, own.where) for own in read_whole(path).entries]
    assert found == [("na", "train", f"{path} [train]:2"), ("ku", "test", f"{path} [test]:2")]


def test_opendocument_with_time_cells_and_an_empty_remainder(folder):
    times = (f'office:value-type="time" office:time-value="PT00H01M{s}S"' for s in ("23.5", "25"))
    rows = [HEADER, ["12.wav", *times, "na ku", 'table:number-columns-repeated="16000"']]
    assert rows_of(write_ods(folder / "t.ods", rows)) == [(83.5, 85, "", "na ku", "")]


def far_corner(path):
    with xlsxwriter.Workbook(path) as book:
        (sheet := book.add_worksheet()).write_row(0, 0, HEADER)
        sheet.write("XFD1048576", "a")


def swelling(path):
    write_xlsx(path, {"a": [HEADER]})
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/worksheets/sheet2.xml", bytes(100_000_001))


REPEATED = 'office:value-type="float" office:value="1" table:number-columns-repeated="99999999"'


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("t.xlsx", far_corner, "spread over more than 10,000,000 cells"),
        ("t.xlsx", swelling, "unpacks to over 100,000,000 bytes"),
        ("t.xlsx", lambda p: write_xlsx(p, {"a": [["a" * 30_000] * 60] * 60}), "characters"),
        ("t.ods", lambda p: write_ods(p, [[REPEATED]]), "spread over"),
        ("t.ods", lambda p: write_ods(p, [["&a;"]], '<!DOCTYPE a [<!ENTITY a "b">]>'), "entities"),
        ("t.xlsx", lambda p: p.write_text("audio,text"), "is no workbook"),
    ],
)
def test_oversize_and_damaged_workbooks_are_refused(folder, name, write, message):
    write(folder / name)
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read_whole(folder / name)
