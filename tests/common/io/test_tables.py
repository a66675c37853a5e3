"""The reader of tables: the forms in which people save them, and what it refuses."""

import csv
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from fedphm.errors import DataError, FedphmError
from fedphm.io.tables import limits, read_table
from fedphm.io.tables.reading import table_of

CLEAN = "unit,cycle,sensor_1\n007,1,641.82\n007,2,-0.5\nNA,1,1589.75\n"
COLUMNS = ["unit", "cycle", "sensor_1"]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("tables") / "fleet.csv"

    def read(content, **options):
        file.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(file, **options)

    return read


def parquet(frame):
    return frame.to_parquet(index=False)


FRAME = pd.read_csv(io.StringIO(CLEAN), dtype={"unit": str}, keep_default_na=False)
FORMS = {
    "clean": CLEAN,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final line end": CLEAN.strip(),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs, and numbers within text": FRAME.assign(note="flight 12")
    .to_csv(sep="\t")
    .replace("_", " "),
    "blanks": CLEAN.replace(",", " \t ").replace("\n", "  \n "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("641.82", '"641,82"')
    .replace("-0.5", '"-0,5"')
    .replace("1589.75", '"1589,75"'),
    "spelling": CLEAN.replace("unit,cycle,sensor_1", " Unit ,CYCLE,Sensor 1"),
    "title": "Engine report, fleet A, all engines, 2024\nExported;3\n\n" + CLEAN,
    "padded title": "Report,,\n,,\n" + CLEAN + ",,\n,\n",
    "empty rows": CLEAN.replace("\n", "\n\n   \n"),
    "separator after every line": CLEAN.replace("\n", ",\n"),
    "separator after the header": CLEAN.replace("\n", ",\n", 1),
    "separator after the rows": CLEAN.replace("\n", ",\n").replace(",\n", "\n", 1),
    "space after separators": CLEAN.replace(",", ", ").replace("-", "−"),
    "quotes": FRAME.to_csv(index=False, quoting=csv.QUOTE_ALL),
    "more columns, reordered": FRAME.assign(note="a;b\nc").iloc[:, ::-1].to_csv(),
    "gzip": gzip.compress(CLEAN.encode()),
    "parquet": parquet(FRAME),
    "parquet with categories": parquet(FRAME.astype({"unit": "category", "cycle": "uint8"})),
    "gzipped parquet": gzip.compress(parquet(FRAME)),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, form):
    table = read(FORMS[form])
    assert table.text("unit").tolist() == ["007", "007", "NA"]
    assert table.numbers(["cycle", "sensor_1"]).tolist() == [[1, 641.82], [2, -0.5], [1, 1589.75]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("unit,cycle,sensor_1\n", "no rows"),
        ("unit,cycle,sensor_1\n\n,,\n", "no rows"),
        ("1,2,3\n4,5,6\n", "line 1: the file has no header"),
        ("unit,cycle\n1,2\n", "no column sensor_1; its columns are unit, cycle"),
        ("Title\n\n" + CLEAN + "\n \n8,1,high\n", "line 9: sensor_1 is 'high', not a number"),
        (CLEAN + '"a\nb",1,1\n8,1,#DIV/0!\n', "line 7: sensor_1 is '#DIV/0!'"),
        (CLEAN + '"a\nb",1,1\n \n8,1', "line 8 has 2 cells, not 3: it is cut short"),
        (CLEAN + "8,1,12,5\n8,2,1\n", "line 5 has 4 cells, not 3"),
        ("unit,cycle,sensor_1\n1,1,12,5\n1,2,13,5\n", "line 2 has 4 cells, not 3"),
        (CLEAN + "8,1,inf\n", "line 5: sensor_1 is 'inf', too large"),
        (CLEAN + '8,1,"1,234"\n', "line 5: sensor_1 is '1,234'"),
        ("unit;cycle;sensor_1\n1;999;0,5\n1;1.5;0,25\n", "line 3: cycle is '1.5'"),
        ("unit\tcycle\tsensor_1\n1\t1\t1,234\n", "line 2: sensor_1 is '1,234'"),
        ("unit,cycle,sensor_1,Sensor 1\n1,1,1,2\n", "columns 3 and 4 are both named"),
        ('cycle,sensor_1,note\n1,1,"6 inch\n2,1,ok\n3,1,ok\n', "line 2: a quote opens here"),
        (CLEAN + "8,1,23.41\n" * 60 + "8,2,2", "line 65 seems cut short"),
        ((CLEAN + "é,1,1\n").encode("cp1252"), "line 5 is not UTF-8"),
        (gzip.compress(CLEAN.encode())[:-9], "incomplete gzip"),
        (parquet(FRAME)[:-9], "incomplete Parquet"),
        (parquet(FRAME.assign(sensor_1=["1", "x", "2"])), "row 2: sensor_1 is 'x'"),
        (parquet(FRAME.assign(sensor_1=[[1], [2], [3]])), "holds list"),
        (parquet(FRAME.assign(cycle=pd.Timestamp("2024-01-01"))), "row 1: cycle is '2024"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_ambiguous_is_refused_by_file_line_and_cause(read, content, message):
    with pytest.raises(DataError, match=rf"fleet\.csv.*{message}"):
        read(content).numbers(["cycle", "sensor_1"])


def test_text_without_a_header_takes_the_given_names(read):
    table = read("Engines\n1 1 0.5  \n\n1 2 1.5  \n", headerless=COLUMNS)
    assert table.headerless
    assert table.numbers(COLUMNS).tolist() == [[1, 1, 0.5], [1, 2, 1.5]]
    assert table.place(1).endswith("line 4")
    assert not read(CLEAN, headerless=COLUMNS).headerless
    assert len(read("0,1,2,3,4\n1,1,5,5,5\n", headerless=list("abcde"))) == 1
    with pytest.raises(DataError, match="2 columns, not 3"):
        read("1 1\n1 2\n", headerless=COLUMNS)
    with pytest.raises(DataError, match="line 1: sensor_1 is 'x'"):
        read("1 1 x\n1 2 3\n", headerless=COLUMNS).numbers(COLUMNS)


def test_an_empty_cell_and_its_usual_spellings_are_nan(read):
    table = read("cycle,sensor_1\n1,\n2, \n3,NaN\n4,n/a\n5,#N/A\n6,NULL\n7,1\n")
    assert np.isnan(table.numbers(["sensor_1"])[:, 0]).tolist() == [True] * 6 + [False]


def test_a_data_frame_is_read_whatever_its_types_and_index():
    frame = pd.DataFrame(
        {"Unit": [1.0, 2.0], "cycle": pd.array([1, None], "Int64"), "sensor_1": [1.5, "2.5"]}
    )
    table = table_of(frame.set_index("Unit"))
    assert table.text("unit").tolist() == ["1", "2"]
    np.testing.assert_equal(table.numbers(["cycle", "sensor_1"]), [[1, 1.5], [np.nan, 2.5]])
    with pytest.raises(DataError, match="the data frame row 1: sensor_1 is 'x'"):
        table_of(frame.assign(sensor_1=[1, "x"])).numbers(["sensor_1"])


@pytest.mark.parametrize("pack", [str.encode, lambda text: gzip.compress(text.encode())])
@pytest.mark.parametrize(("limit", "word"), [("MAX_BYTES", "GB, unpacked"), ("MAX_ROWS", "rows")])
def test_text_past_a_limit_is_refused(read, monkeypatch, pack, limit, word):
    monkeypatch.setattr(limits, limit, 1000)
    assert len(read(pack(CLEAN))) == 3
    with pytest.raises(DataError, match=f"over the limit of .* {word}"):
        read(pack(CLEAN + "8,1,1\n" * 1000))


def test_a_huge_file_is_refused_before_it_is_read(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(100 * limits.MAX_BYTES)
    with pytest.raises(DataError, match="over the limit of 5 GB"):
        read_table(tmp_path / "huge.csv")


def test_parquet_is_measured_by_what_it_unpacks_to(read, monkeypatch):
    packed = parquet(pd.DataFrame({"cycle": np.zeros(100_000)}))
    monkeypatch.setattr(limits, "MAX_BYTES", 10 * len(packed))
    with pytest.raises(DataError, match="over the limit"):
        read(packed)


@given(
    rows=st.lists(
        st.tuples(
            st.text("Ab-07 ,;\"é'", min_size=1, max_size=8).map(lambda text: f"E{text}".strip()),
            st.floats(-1e12, 1e12),
        ),
        min_size=1,
        max_size=20,
    ),
    style=st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", "."), ("|", ".")]),
    end=st.sampled_from(["\n", "\r\n"]),
)
def test_what_pandas_writes_comes_back_exactly(read, rows, style, end):
    frame = pd.DataFrame(rows, columns=["unit", "sensor_1"]).assign(cycle=1, sensor_2=2)
    table = read(frame.to_csv(index=False, sep=style[0], decimal=style[1], lineterminator=end))
    assert table.text("unit").tolist() == frame["unit"].tolist()
    assert table.numbers(["sensor_1"])[:, 0].tolist() == frame["sensor_1"].tolist()
    assert table.lines.tolist() == list(range(2, len(rows) + 2))


@given(st.binary(max_size=60) | st.text('01.,;\t "\nae\0', max_size=60).map(str.encode))
@example(b"a b\n  ")
@example(b'"')
def test_any_bytes_give_a_table_or_a_message(read, content):
    try:
        table = read(content, headerless=["a"])
        assert table.numbers(table.columns).shape == (len(table), len(table.columns))
    except DataError as error:
        assert "fleet.csv" in str(error)  # noqa: PT017


@pytest.fixture
def in_pieces(monkeypatch):
    monkeypatch.setattr("fedphm.io.tables.sources.lines.PIECE", 40)
    monkeypatch.setattr("fedphm.io.tables.scratch.IN_MEMORY", 0)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text_in_pieces_keeps_its_cells_and_line_numbers(read, in_pieces, end):
    notes = [f"two{end}lines" if row % 3 else "plain" for row in range(60)]
    rows = "".join(f'7,{row},"{note}"{end}{end * (row == 30)}' for row, note in enumerate(notes))
    table = read(f"unit,cycle,note{end}{rows}")
    assert table.floats("cycle").tolist() == list(range(60))
    assert table.text("note").tolist() == [note.replace(end, "\n") for note in notes]
    assert table.lines[-1] == 1 + 59 + 39 + 1 + 1


@pytest.mark.parametrize(
    ("row", "words"),
    [(b"7,1", "line 105 has 2 cells"), (b"\xff,1,1", "line 105 is not UTF-8"), (b"7,1,x", "105")],
)
def test_a_fault_in_a_later_piece_is_named_by_its_line(read, in_pieces, row, words):
    with pytest.raises(DataError, match=words):
        read(CLEAN.encode() + b"8,1,1\n" * 100 + row + b"\n8,2,1\n").numbers(["sensor_1"])


def test_a_temporary_folder_that_cannot_be_written_is_named(read, in_pieces, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "gone"))
    with pytest.raises(FedphmError, match="set TMPDIR"):
        read(CLEAN)
