import pickle
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ketnet.errors import InputError
from ketnet.files.tables import read_table

CLEAN = "width,height,kind\n1.5,-2,oak\n0.25,30,elm\n3,4.5,oak\n"
VALUES = [[1.5, -2], [0.25, 30], [3, 4.5]]
LABELS = ["oak", "elm", "oak"]
BODY = CLEAN.split("\n", 1)[1]


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "table.csv").write_bytes(text.encode() if isinstance(text, str) else text)
        return read_table(tmp_path / "table.csv", **options)

    return read


FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", " | "),
    "spaces": CLEAN.replace(",", "   ").replace("\n", " \n  "),
    "padded": CLEAN.replace(",", " , "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": 'width,height,kind\n"1,5",-2,oak\n"0,25",30,elm\n3,"4,5",oak\n',
    "quoted": "\n".join('"' + line.replace(",", '","') + '"' for line in CLEAN.split()),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "title": "Trees of 2024\n\n" + CLEAN,
    "padded title": "Trees,,\nCounted in,2024,\n,,\n" + CLEAN,
    "title with commas": "Trees, shrubs, and more\n\n" + CLEAN,
    "title and spaces": "Trees that we counted in 2024\n" + CLEAN.replace(",", " "),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n"),
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.split()),
    "capitals": "WIDTH,Height,KIND\n" + BODY,
    "savetxt": "# made by hand\n# " + CLEAN.replace(",", " "),
    "comment": CLEAN.replace("\n3,", "\n# checked twice\n3,"),
    "pandas index": ",width,height,kind\n0,1.5,-2,oak\n1,0.25,30,elm\n2,3,4.5,oak\n",
    "R": '"width" "height" "kind"\n"1" 1.5 -2 "oak"\n"2" 0.25 30 "elm"\n"3" 3 4.5 "oak"\n',
    "identifiers": "Id,width,height,kind,treeID\n1,1.5,-2,oak,a\n2,0.25,30,elm,b\n3,3,4.5,oak,c\n",
    "padded with NUL": CLEAN.replace("elm", "elm\0\0"),
    "joined files": CLEAN.replace("\n3,", "\nwidth,height,kind\n3,"),
    "other spellings": CLEAN.replace("-2", "\N{MINUS SIGN}2").replace("30", "+3.0E1"),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_read_as_the_clean_file(read, form):
    table = read(FORMS[form])
    rows, labels = table.split()
    assert [name.lower() for name in (*rows, labels.name)] == ["width", "height", "kind"]
    assert (rows.to_numpy().tolist(), labels.tolist()) == (VALUES, LABELS)


@pytest.mark.parametrize("title", ["", "Trees of 2024\n", "Trees,,\n\n"])
@pytest.mark.parametrize("delimiter", ",; \t")
def test_no_header(read, title, delimiter):
    if title.startswith("Trees of") and delimiter == " ":
        title = "All the trees in the wood\n"
    table = read((title + BODY).replace(",", delimiter))
    rows, labels = table.split()
    assert not table.named
    assert (rows.to_numpy().tolist(), labels.tolist()) == (VALUES, LABELS)


@pytest.mark.parametrize("cell", ["#N/A", "NA", "?", "1.5x", "1..5"])
def test_a_spoilt_first_row_is_not_lost_as_a_header(read, cell):
    text = f"{cell},ash\n0.25,elm\n3,oak\n"
    with pytest.raises(InputError, match=r"row 1: .*--header or --no-header"):
        read(text)
    with pytest.raises(InputError, match="row 1, column 1: expected a finite number"):
        read(text, header=False).split()
    assert read(text, header=True).names == [cell, "ash"]


@pytest.mark.parametrize("names", ["Na,Mg", "0.5mm,1.0mm"])
def test_names_that_only_resemble_data_are_a_header(read, names):
    assert read(f"{names},kind\n{BODY}").names == [*names.split(","), "kind"]


def test_columns_by_name_or_number(read):
    table = read(CLEAN)
    assert table.split(1, ignore=["Kind"])[1].tolist() == [1.5, 0.25, 3]
    assert table.split(ignore=["kind"])[1].name == "height"
    with pytest.raises(InputError, match=r"named 'colour'.*'width', 'height', 'kind'"):
        table.split("colour")


def test_empty_columns_with_names_do_not_make_the_header_a_title(read):
    table = read(CLEAN.replace("kind", "kind,,note"))
    assert table.split(ignore=["note"])[0].to_numpy().tolist() == VALUES
    with pytest.raises(InputError, match=r"column 'note'.*--target"):
        table.split(ignore=["kind"])


def test_measurements_are_not_taken_for_identifiers(read):
    table = read("index,site id,acid,x,y\n0.5,1,1,1,a\n1.5,1,2,2,b\n2.5,2,3,3,a\n")
    assert list(table.split()[0]) == ["index", "site id", "acid", "x"]


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        ("-1.0e0 1.0e0", [-1, 1]),
        ("0.5 2", [0.5, 2.0]),
        ("TRUE FALSE", ["TRUE", "FALSE"]),
        ("caf\u00e9 cafe\u0301", ["caf\u00e9"] * 2),
        ("007 7", ["007", "7"]),
        ("=1+1 #2", ["=1+1", "#2"]),
        ("9007199254740993 9007199254740992", ["9007199254740993", "9007199254740992"]),
    ],
)
def test_labels_keep_their_meaning(read, cells, labels):
    text = "y,x\n" + "".join(f"{cell},1\n" for cell in cells.split())
    found = read(text).labels("y").tolist()
    assert (found, type(found[0])) == (labels, type(labels[0]))


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('x,y\n"1,234.5",1\n"2,000",0\n', [1234.5, 2000]),
        ("x;y\n1.234,5;1\n2.000;0\n", [1234.5, 2000]),
        ("x;y\n1 234,5;1\n2'000;0\n", [1234.5, 2000]),
        ("x,y\nTRUE,1\nfalse,0\n", [1, 0]),
        ("x,y\n1e-200,1\n0.1234567890123456789,0\n", [1e-200, 0.1234567890123456789]),
        ("x\n1.5\n2\n", [1.5, 2]),
    ],
)
def test_numbers(read, text, values):
    assert read(text).numbers(["x"])["x"].tolist() == values


def test_one_column_with_decimal_commas(read):
    assert read("x\n1,5\n2,25\n", decimal=",").numbers(["x"])["x"].tolist() == [1.5, 2.25]


def test_what_is_ambiguous_is_asked(read):
    for mark, other in (",.", ".,"):
        text = f"x;y\n1{mark}234;1\n5{mark}678;0\n"
        with pytest.raises(InputError, match=r"row 2.*--decimal"):
            read(text)
        assert read(text, decimal=mark).numbers(["x"])["x"][0] == 1.234
        assert read(text, decimal=other).numbers(["x"])["x"][0] == 1234
    for text in ("0,1,2\n5,6,1\n7,8,0\n", "400,410,kind\n" + BODY * 5):
        with pytest.raises(InputError, match=r"row 1.*--header"):
            read(text)
        assert len(read(text, header=True)) + 1 == len(read(text, header=False))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("30", ""), "row 3, column 'height': .* got an empty cell"),
        (CLEAN.replace("30", "tall"), "row 3, column 'height': .* got 'tall'"),
        (CLEAN.replace("30", "nan"), "row 3, column 'height'"),
        (CLEAN.replace("30", "1e999"), "row 3, column 'height'"),
        (CLEAN.replace("30", "3_0"), "row 3, column 'height'"),
        (CLEAN.replace("1.5,-2", "?,?"), "row 2, column 'width'"),
        (BODY.replace("1.5", "wide"), "row 1, column 1: .* got 'wide'"),
        ("NA,a\n1,b\n2,a\n3,b\n4,a\n", "row 1, column 1: .* got 'NA'"),
        ("2 a\n1 2 b\n3 4 a\n5 6 b\n", "row 1: expected 3 cells, got 2"),
        (BODY.replace("1.5", ""), "row 1, column 1: .* got an empty cell"),
        (BODY.replace("-2,oak", "-2"), "row 1, column 3: expected a label"),
        (CLEAN.replace("elm", ""), "row 3, column 'kind': expected a label"),
        (CLEAN.replace("elm", "NA"), "row 3, column 'kind'.*--task classification"),
        (CLEAN.replace("elm", "Oak"), "row 3, column 'kind': expected the spelling 'oak'"),
        ("x,y\n1,1.5\n2,oops\n3,2.5\n", "row 3, column 'y': expected a finite number"),
        ("name,x,y\na,1,1\nb,2,0\n", "column 'name'.*--ignore"),
        (CLEAN.replace("elm", "oak."), "row 3, column 'kind': expected the spelling 'oak'"),
        (CLEAN.replace("kind\n", "kind\ncm,m,\n"), "row 2, column 'width': .* got 'cm'"),
        (CLEAN.replace("elm", "elm,7"), "row 3: expected 3 cells, got 4"),
        ("a b c\n1 2 3\n1 3\n4 5 6\n", "row 3: expected 3 cells, got 2"),
        ("x;y\n1,5;1\n2.5;0\n", "row 3, column 'x': expected the decimal mark ','"),
        (CLEAN + "Total,32.5,\n", "row 5"),
        (CLEAN.replace("elm", '"elm'), "row 3.*quotation mark"),
        (CLEAN.replace("height", "width"), "'width' twice"),
        ("x\n1\n2\n", "a feature beside the target"),
        ("", "found no number"),
        ("Title\n# 1", "found no number"),
        ("NA,a\n1,a\n2,b\n3,b\n4,b\n", "row 1, column 1: .* got 'NA'"),
        ("width,kind\n", "found no number"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (pickle.dumps([1]), "pickled"),
    ],
)
def test_faults_are_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text).split()


def test_workbooks(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "trees.XLSX"
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Trees")
    for row in (["Title"], [], [None, "width", "height", "kind"]):
        sheet.append(row)
    for values, label in zip(VALUES, LABELS, strict=True):
        sheet.append([None, *values, label])
    book.save(path)
    rows, labels = read_table(path).split()
    assert (rows.to_numpy().tolist(), labels.tolist()) == (VALUES, LABELS)

    book.copy_worksheet(sheet)["C5"] = None
    book.save(path)
    with pytest.raises(InputError, match=r"'Trees', 'Trees Copy'.*--sheet"):
        read_table(path)
    with pytest.raises(InputError, match="row 5, column 'height'"):
        read_table(path, sheet="trees copy").split()
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match="truncated"):
        read_table(path)


def test_oversized_files_are_refused(read, tmp_path, monkeypatch):
    with zipfile.ZipFile(
        tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED, compresslevel=6
    ) as file:
        file.writestr("xl/styles.xml", b"<xf/>" * 2**18)
    with pytest.raises(InputError, match="would unpack"):
        read_table(tmp_path / "bomb.xlsx")
    monkeypatch.setenv("KETNET_MEMORY_GIB", "0.001")
    for text in (CLEAN + BODY * 5000, "1\n" * 10_000):
        with pytest.raises(InputError, match="bytes of memory"):
            read(text)


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 2), max_size=8),
    st.sampled_from([",.", ";,", "\t,", " .", ";."]),
    st.booleans(),
    st.booleans(),
)
def test_what_pandas_writes_is_read_exactly(tmp_path_factory, rows, marks, header, index):
    path = tmp_path_factory.getbasetemp() / "written.csv"
    frame = pd.DataFrame([(0.5, 0.25), *rows], columns=["a", "b"])
    index = index and header and marks[0] != " "
    frame.to_csv(path, sep=marks[0], decimal=marks[1], header=header, index=index)
    table = read_table(path)
    assert table.numbers(table.names).to_numpy().tolist() == frame.to_numpy().tolist()


PIECES = st.sampled_from([*'\n\n\n,,;\t "#-.e0123|\0\r', "1.5", "x", "NA", "# ", "TRUE", "٣", "²"])


@settings(max_examples=300)
@given(st.lists(PIECES, max_size=40), st.integers(0, len(CLEAN)), st.booleans(), st.data())
def test_any_text_is_read_or_refused(tmp_path_factory, pieces, place, alone, data):
    path = tmp_path_factory.getbasetemp() / "fuzzed.csv"
    noise = "".join(pieces)
    path.write_bytes((noise if alone else CLEAN[:place] + noise + CLEAN[place:]).encode())
    try:
        table = read_table(path, header=data.draw(st.sampled_from([None, True, False])))
        rows, labels = table.split()
    except InputError:
        return
    assert np.isfinite(rows.to_numpy()).all()
    assert len(rows) == len(labels) > 0
