"""Files as people and their programs save them."""

import datetime
import gzip
import json
import re
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from data_files import STORAGE, batches_of, preview_of, rows_of, saved

from rubricbeam import formats
from rubricbeam.core.case import Case
from rubricbeam.core.errors import ErrorKind, UsageError
from rubricbeam.formats.reading import MAX_DEPTH, MAX_ROW_BYTES

ROWS = [{"prompt": "Code?", "response": "NA"}, {"prompt": "Où, où ?", "response": "007"}]
CSV = 'prompt,response\nCode?,NA\n"Où, où ?",007\n'
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
FRAME = pd.DataFrame(ROWS)

SAME = {
    "windows.csv": CSV.replace("\n", "\r\n").encode("utf-8-sig"),
    "mac.csv": CSV.replace("\n", "\r"),
    "CAPITALS.CSV": CSV.replace("prompt,response", " Prompt ,RESPONSE "),
    "semicolons.csv": "prompt;response\nCode?;NA\nOù, où ?;007",
    "hint.csv": "sep=:\r\nprompt:response\r\nCode?:NA\r\nOù, où ?:007\r\n",
    "spaced.csv": 'prompt, response\nCode?, NA\n"Où, où ?", "007"\n',
    "title.csv": "Responses\nExported,today\n\n" + CSV,
    "groups.csv": "Input,Input\n" + CSV,
    "gaps.csv": 'prompt,response,\n\nCode?,NA,\n  \n,,\n"Où, où ?",007,\n,,\n',
    "unicode.txt": "prompt\tresponse\r\nCode?\tNA\r\nOù, où ?\t007\r\n".encode("utf-16"),
    "packed.csv.gz": gzip.compress(CSV.encode()),
    "windows.jsonl": ("\n" + LINES + " \n").replace("\n", "\r\n").encode("utf-8-sig"),
    "mac.jsonl": LINES.replace("\n", "\r"),
    "powershell.jsonl": LINES.encode("utf-16"),
    "joined.jsonl": "".join(f"\ufeff{line}\n" for line in LINES.splitlines()),
    "array.jsonl": json.dumps(ROWS),
    "indented.jsonl": "".join(json.dumps(row, indent=2) for row in ROWS),
    "shard.jsonl-00000-of-00002": LINES,
    "lines.json": LINES,
    "powershell.json": json.dumps(ROWS, indent=4).encode("utf-16"),
    "comma.json": json.dumps(ROWS)[:-1] + ",]",
    "wrapped.json": json.dumps({"version": 12, "data": ROWS, "total": 2}),
    "by_column.json": FRAME.to_json(),
    "split.json": FRAME.to_json(orient="split"),
    "lists.json": json.dumps(FRAME.to_dict("list")),
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name):
    path = saved(tmp_path, name, SAME[name])
    assert rows_of(path) == preview_of(path).batch.rows == ROWS


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        (
            "cp1252",
            "Le café est là-bas, près de l’église. La réunion a été reportée à une date "
            "ultérieure, car les résultats de l’étude ne sont pas prêts. Il était déjà très tard.",
        ),
        (
            "cp1250",
            "Łódź leży w środkowej Polsce. Nie można już było się tam dostać, ponieważ pociąg "
            "został odwołany, a wielu ludzi, którzy są w podróży, będzie musiało czekać.",
        ),
        ("cp1251", "Москва стоит на одноимённой реке, и зимой там обычно много снега."),
        ("cp932", "東京は日本の首都で、たくさんの人が電車で通勤しています。"),
    ],
)
def test_windows_code_pages_are_read_and_named(tmp_path, encoding, text):
    filler = "plain,words\n" * 10_000
    path = saved(tmp_path, "a.csv", f'prompt,response\n{filler}q,"{text}"\n'.encode(encoding))
    assert rows_of(path, batch_rows=5000)[-1]["response"] == text
    assert "--encoding" in preview_of(path).notes[0]


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize("text", ["A café", "It’s “fine”", "Die Brücke ist schön."])
def test_a_windows_csv_with_few_kinds_of_accents_is_read(tmp_path, text, rows):
    texts = [f"{number} {text}" for number in range(rows)]
    path = saved(tmp_path, "a.csv", "\r\n".join(["response", *texts]).encode("cp1252"))
    assert [row["response"] for row in rows_of(path)] == texts


def test_a_named_encoding_outranks_the_guess(tmp_path):
    path = saved(tmp_path, "a.csv", b"prompt,response\nq,\xe8\n")
    assert rows_of(path, encoding="cp1250")[0]["response"] == "č"
    with pytest.raises(UsageError, match="not a text encoding"):
        formats.Reading(encoding="hex")


@pytest.mark.parametrize("rows_before", [0, 1, 20, 30_000])
@pytest.mark.parametrize("text", ["où,là", "q,It’s over there", "Где?,В Москве", "どこ,東京です"])
def test_utf8_with_a_stray_byte_is_not_taken_for_a_code_page(tmp_path, text, rows_before):
    line = f"{text}\n".encode()
    content = b"prompt,response\n" + line * rows_before + b"q,caf\xe9\n" + line * 3
    with pytest.raises(UsageError, match=r"caf\\xe9.* is not UTF-8.*--encoding"):
        rows_of(saved(tmp_path, "a.csv", content))


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        *(("cp1252", text) for text in ("è", "naïve", "5 €", "x × y")),
        ("mac_roman", "Le café est là-bas près de l’église. À gauche après la boulangerie fermée."),
        ("cp850", "Die Bäckerei öffnet früh und schließt spät. Über die Brücke müssen Sie gehen."),
        ("iso8859_2", "Łódź leży w środkowej Polsce. Mieszkańcy często jeżdżą późną nocą."),
    ],
)
def test_a_doubtful_encoding_has_to_be_named(tmp_path, encoding, text):
    path = saved(tmp_path, "a.csv", f"prompt,response\nq,{text}\n".encode(encoding))
    with pytest.raises(UsageError, match=r"is not UTF-8.*--encoding"):
        preview_of(path)
    assert rows_of(path, encoding=encoding)[0]["response"] == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_is_read_wherever_its_one_accent_falls(tmp_path, encoding):
    for length in range(100, 108):
        texts = ["x" * length, "Ø😀", "y" * length]
        content = "\r\n".join(["response", *texts]).encode(encoding)
        assert [row["response"] for row in rows_of(saved(tmp_path, "a.csv", content))] == texts


def test_rows_know_their_lines_and_bad_ones_spoil_no_other(tmp_path):
    path = saved(tmp_path, "a.csv", 'prompt,response\nq,"one\ntwo"\n\nq,a,b\nq,\nq\n')
    (batch,) = batches_of(path, batch_rows=9)
    assert batch.lines == [2, 5, 6, 7]
    assert batch.rows == [
        {"prompt": "q", "response": "one\ntwo"},
        {},
        {"prompt": "q", "response": ""},
        {"prompt": "q"},
    ]
    assert batch.errors[1].kind == "bad_row"
    assert batch.errors[1].message.startswith(f"{path}, line 5: it has 3 cells")


def test_odd_json_lines(tmp_path):
    lines = [
        '{"response": "a\u2028b"}'.encode(),
        b'{"response": "cut',
        b"[1]",
        b'{"response": "caf\xe9"}',
        b'{"response": "\\ud83d", "score": NaN}',
        b'{"id": 123456789012345678901234567890, "response": 1.10, "reference": 4, "n": 1.10}',
    ]
    for batch_rows in (1, 9):
        found = rows_of(saved(tmp_path, "a.jsonl", b"\n".join(lines)), batch_rows=batch_rows)
        assert found[0] == {"response": "a\u2028b"}
        assert "line 2: it is not valid JSON" in found[1]
        assert "line 3: it is not an object" in found[2]
        assert "--encoding" in found[3]
        assert found[4:] == [
            {"response": "\ufffd"},
            {
                "id": "123456789012345678901234567890",
                "response": "1.10",
                "reference": "4",
                "n": 1.1,
            },
        ]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("bare.tsv", 'id\tresponse\n1\t"No" he said\n2\t"Yes"\n', ['"No" he said', '"Yes"']),
        ("quoted.tsv", 'id\tresponse\n1\t"a\nb"\n2\t"""c"""\n', ["a\nb", '"c"']),
        (
            "table.csv",
            'id,response\n1,"x\n|input|output|id|\n|1|2|3|"\n',
            ["x\n|input|output|id|\n|1|2|3|"],
        ),
        ("one.csv", "response\na;b;c\nd|e\n", ["a;b;c", "d|e"]),
        ("failed.csv", "id,response,response_error\n1,,blocked\n2,,\n", [None, ""]),
        ("twins.csv", "id,response\n1,a\n1,a\n", ["a", "a"]),
        ("huge.csv", "id,response\n1," + "x" * 3_000_000, ["x" * 3_000_000]),
        ("huge.json", json.dumps([{"response": "é" * 700_000}] * 2), ["é" * 700_000] * 2),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_responses(tmp_path, name, content, expected):
    assert [row.get("response") for row in rows_of(saved(tmp_path, name, content))] == expected


def test_cells_of_other_columns_are_text_however_they_start(tmp_path):
    content = 'notes,response\n,a\n[1],b\n\u00a0,"\n"\nnotes,response\n c,d\n'
    *rows, header, last = rows_of(saved(tmp_path, "a.csv", content))
    assert [tuple(row.values()) for row in (*rows, last)] == [("", "a"), ("[1]", "b"), (" c", "d")]
    assert header.endswith("it repeats the header")
    indexed = saved(tmp_path, "a.csv", ",response\n0,a\n1,response\n")
    assert rows_of(indexed)[1] == {"column_1": "1", "response": "response"}


@pytest.mark.parametrize("ending", ["parquet", "xlsx", "json", "jsonl", "csv"])
def test_any_container_may_be_gzipped_and_damage_is_noticed(tmp_path, ending):
    formats.write_rows(lambda: ROWS, str(tmp_path / f"a.{ending}"), STORAGE)
    packed = gzip.compress((tmp_path / f"a.{ending}").read_bytes())
    assert rows_of(saved(tmp_path, f"a.{ending}.gz", packed)) == ROWS
    for damaged in (b"text", packed[:-9], packed[:-8] + bytes(8), packed[:10] + b"\xff" * 99):
        with pytest.raises(UsageError, match=r"not a (whole gzip|readable)"):
            rows_of(saved(tmp_path, f"a.{ending}.gz", damaged))


def test_rows_that_are_no_cases_are_not_scored(tmp_path):
    content = "id,prompt,response\n1,q,a\n\ufeffid,prompt,response\nTotal,,\n"
    _, header, total = rows_of(saved(tmp_path, "a.csv", content))
    assert header.endswith("line 3: it repeats the header")
    assert total.endswith("line 4: all its columns of text are empty")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "holds no rows"),
        ("a.csv", "prompt,response\n", "holds no rows"),
        ("a.csv", 'prompt,response\nq,a\nq,"open\nq,b\n', "line 3: a quoted cell"),
        ("a.csv", "response,response\na,b\n", "two columns are named 'response'"),
        ("a.csv", "Response,RESPONSE\na,b\n", "both 'Response' and 'RESPONSE'"),
        ("a.json", '[\n{"response": "a"},\n{"response" "b"}]', "line 3: it is not valid JSON"),
        ("a.json", '[{"response": "a"}', "not valid JSON"),
        ("a.json", '{"train": [{"a": 1}], "test": [{"a": 2}]}', "both 'train' and 'test'"),
        ("a.json", "[" * 100_000, "levels deep"),
        ("a.jsonl", "prompt,response\n", "None of the first rows"),
        ("a.jsonl.gz", gzip.compress(LINES.encode())[:-9], "not a whole gzip file"),
        ("a.parquet", "text", "not a readable Parquet file"),
        ("a.xlsx", "text", "not a readable xlsx workbook"),
        ("a.xls", "text", "does not say what kind of file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_file_that_cannot_be_read_is_refused(tmp_path, name, content, message):
    with pytest.raises(UsageError, match=message):
        preview_of(saved(tmp_path, name, content))


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("a.jsonl.gz", '{"response": "'),
        ("a.json.gz", '[{"response": "'),
        ("a.csv.gz", "response\n"),
    ],
)
def test_an_endless_row_is_refused(tmp_path, name, start):
    ten_gigabytes = gzip.compress(b"x" * 2**20) * 10_000
    with pytest.raises(UsageError, match="limit of 64 MiB"):
        rows_of(saved(tmp_path, name, gzip.compress(start.encode()) + ten_gigabytes))


def test_packed_parquet_and_xlsx_past_the_limit_are_refused(tmp_path):
    large = "x" * (MAX_ROW_BYTES + 2**20)
    table = pa.table({"response": [large]})
    pq.write_table(table, tmp_path / "a.parquet", compression="zstd", use_dictionary=False)
    with zipfile.ZipFile(tmp_path / "a.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sharedStrings.xml", large)
    for name in ("a.parquet", "a.xlsx"):
        with pytest.raises(UsageError, match="limit of 64 MiB"):
            rows_of(tmp_path / name)


def test_a_row_nested_too_deep_is_a_bad_row(tmp_path):
    depths = (MAX_DEPTH, MAX_DEPTH + 1, 100_000)
    content = "".join('{"a": ' + "[" * depth + "]" * depth + "}\n" for depth in depths)
    found = rows_of(saved(tmp_path, "a.jsonl", content))
    assert [isinstance(row, str) and "100 levels" in row for row in found] == [False, True, True]


def workbook(folder, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.worksheets[0])
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(folder / "a.xlsx")
    return book, folder / "a.xlsx"


def test_the_sheet_with_the_cases_is_taken_and_two_need_a_choice(tmp_path):
    table = [["Nightly run"], [], [None, "Prompt", "Response"]]
    table += [[None, *row.values()] for row in ROWS]
    _, path = workbook(tmp_path, notes=[["Read me"]], old=table)
    assert rows_of(path) == ROWS
    assert batches_of(path)[0].lines == [4, 5]
    workbook(tmp_path, old=table, new=[["response"], ["b"]])
    with pytest.raises(UsageError, match=r"old, new.*--sheet"):
        preview_of(path)
    assert rows_of(path, sheet="New") == rows_of(path, sheet="2") == [{"response": "b"}]
    with pytest.raises(UsageError, match="no sheet 'newer'"):
        preview_of(path, sheet="newer")


def test_files_without_lines_have_rows(tmp_path):
    _, path = workbook(tmp_path, data=[["Title"], ["id", "response"], [1, "a"], [2, "#N/A"]])
    assert rows_of(path)[1].startswith(f"{path}, row 4: ")
    assert preview_of(path).notes == (f"Taking row 2 of {path} as the header.",)
    workbook(tmp_path, data=[["response", "response"]])
    with pytest.raises(UsageError, match="xlsx, row 1: two columns"):
        rows_of(path)
    damaged = pa.table({"response": pa.array([b"a", b"\xff"]).view(pa.string())})
    for name in ("a.parquet", "a.PQ", "a.parquet-00000-of-00002"):
        pq.write_table(damaged, tmp_path / name)
        assert rows_of(tmp_path / name)[1].startswith(f"{tmp_path / name}, row 2: ")
    error = Case(batches_of(tmp_path / "a.parquet")[0], 0).error(ErrorKind.TOO_LONG, "why")
    assert error.message.endswith("a.parquet, row 1: why")


def test_a_sheet_is_read_as_it_is_shown(tmp_path):
    shown = {
        "007": (7, "000"),
        "1.10": (1.1, "0.00"),
        "1.234": (1.234, "0.00"),
        "7%": (0.07, "0%"),
        "4": (4.0, "General"),
        "2027-01-02": (datetime.datetime(2027, 1, 2), "d.m.yyyy"),
        "a\rb": ("a_x000D_b", "@"),
        "": (None, "General"),
    }
    cells = [value for value, _ in shown.values()] + ["#NAME?", "=1+1"]
    book, path = workbook(tmp_path, data=[["id", "response"], *enumerate(cells)])
    for line, (_, number_format) in enumerate(shown.values(), 2):
        book["data"].cell(line, 2).number_format = number_format
    book.save(path)
    *rows, error, formula = rows_of(path)
    assert [row["response"] for row in rows] == list(shown)
    assert error.endswith("'response' holds the spreadsheet error #NAME?")
    assert "never computed" in formula


def test_a_formula_gives_its_stored_result_unless_that_is_a_placeholder(tmp_path):
    _, path = workbook(tmp_path, data=[["response"], ["a"], ["=1+1"], ["b"], ["=2+2"]])
    with zipfile.ZipFile(path) as plain, zipfile.ZipFile(tmp_path / "b.xlsx", "w") as computed:
        for name in plain.namelist():
            part = re.sub(rb"1</f><v ?(/|></v)>", b"1</f><v>2</v>", plain.read(name))
            computed.writestr(name, re.sub(rb"2</f><v ?(/|></v)>", b"2</f><v>0</v>", part))
    *rows, placeholder = rows_of(tmp_path / "b.xlsx")
    assert [row["response"] for row in rows] == ["a", "2", "b"]
    assert "never computed" in placeholder


def test_files_globs_and_folders_are_found_once_in_order(tmp_path):
    names = ["b.csv", "a [1].jsonl", "in/c.JSONL.gz", "in/notes.txt", "in/~$d.xlsx", "in/_SUCCESS"]
    names += ["in/run/run.json", "in/run/summary.json", "in/run/results/0000000000.parquet"]
    b, a, c, *_ = [saved(tmp_path, name, "") for name in names]
    saved(tmp_path, "in/run/run.json", '{"format": 1}')
    patterns = [b, a, f"{tmp_path}/in/../*.csv", f"{tmp_path}/in/"]
    assert formats.find_files(patterns, STORAGE) == [b, a, c]
    assert formats.find_files([str(tmp_path)], STORAGE) == [a, b, c]
    with pytest.raises(UsageError, match="no such file"):
        formats.find_files([b, f"{tmp_path}/*.tsv"], STORAGE)


def test_a_file_that_changes_after_planning_is_noticed(tmp_path):
    path, reading = saved(tmp_path, "a.jsonl", ROWS), formats.Reading()
    (piece,) = formats.plan(path, reading, STORAGE, batch_rows=9, scratch=str(tmp_path))
    saved(tmp_path, "a.jsonl", ROWS[:1])
    with pytest.raises(UsageError, match="changed"):
        formats.read(piece, 0, reading, STORAGE)
