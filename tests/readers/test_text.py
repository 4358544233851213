import hashlib
import random
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

from scopescore import InputError, work
from scopescore.readers.text import TextTable, bulk, careful, file
from scopescore.readers.text.request import Request
from scopescore.readers.text.shape import shape
from tests.readers.samples import logged

pytestmark = pytest.mark.usefixtures("either_way")

CLEAN = "frame,x,y\n1,1200.5,-3.25\n2,17,4e3\n2,0.125,6\n"
POINTS = [[1200.5, -3.25], [17, 4000], [0.125, 6]]

SAVED = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "double spaced": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without mark": CLEAN.encode("utf-16-le"),
    "latin-1": ("Messung für Jörg\n" + CLEAN).encode("latin-1"),
    "tabs": CLEAN.replace(",", "\t"),
    "spaces": CLEAN.replace(",", "   ").replace("\n", " \n "),
    "padded": CLEAN.replace(",", " , "),
    "decimal comma": CLEAN.replace(",", ";").replace(".", ","),
    "decimal comma and tabs": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": 'frame,x,y\n1,"1200,5","-3,25"\n2,17,4e3\n2,"0,125",6\n',
    "comments": "# x and y of run 2\n\n" + CLEAN + "# end\n",
    "commented header": "# " + CLEAN,
    "header and rows separated differently": "# frame, x, y\n" + CLEAN.replace(",", " ").split("\n", 1)[1],
    "titles": "Positions x y of run 3\n2024\n,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n2", "\n,,\n\n2"),
    "trailing separators": CLEAN.replace("\n", ",\n").replace("y,", "y"),
    "quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.split()),
    "header in one cell": CLEAN.replace("frame,x,y", '"frame,""x"",""y"""'),
    "notes": CLEAN.replace("\n", ',"a, b\nc"\n').replace('y,"a, b\nc"', "y,note"),
    "stray quotes": CLEAN.replace("\n", ',5" disk\n').replace('y,5" disk', "y,note"),
    "labels with a hash": "id," + CLEAN.strip().replace("\n", "\n#1,"),
    "float frames": CLEAN.replace("\n2,", "\n2.0,"),
}


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_however_it_was_saved(read, content):
    points = read(content)
    assert (points.coordinates.tolist(), points.frame.tolist()) == (POINTS, [1, 2, 2])


@pytest.mark.parametrize(
    "content",
    [
        "1.5,2\n3,4",
        "\ufeff1.5,2\n3,4",
        "\ufeff1.5,2\r3,4",
        "# a note\n1.5 2\n3 4",
        "1,5 2\n3 4",
        "sep=;\n1,5;2\n3;4",
    ],
)
def test_headerless(read, content):
    points = read(content)
    assert (points.source.format, points.coordinates.tolist()) == ("headerless", [[1.5, 2], [3, 4]])


@pytest.mark.parametrize("content", ["1,2,3,4\n", "1\n2\n", "a,b,c\n1,2,3\n", "# frame u v\n1 2 3\n"])
def test_columns_are_never_guessed(read, content):
    with pytest.raises(InputError, match="columns") as error:
        read(content)
    assert error.value.reason == "COLUMNS_MISSING"


@pytest.mark.parametrize("cell", ["#DIV/0!", "#N/A", "abc", ""])
def test_a_damaged_first_row_is_no_title_or_comment(read, cell):
    with pytest.raises(InputError, match="line 1:"):
        read(f"{cell},2\n3,4\n5,6\n")


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("1,2,3", "DAMAGED_ROW"),
        ("1,2,5,3,5,4", "DAMAGED_ROW"),
        ("1,2,3\n4,1,2,3,4", "DAMAGED_ROW"),
        ("1,2x,3,4", "DAMAGED_ROW"),
        ("1,1_0,3,4", "DAMAGED_ROW"),
        ("1.5,2,3,4", "DAMAGED_ROW"),
        ('1,2,3,"4', "DAMAGED_ROW"),
        ("\0\0\0", "DAMAGED_ROW"),
        ("#DIV/0!", "DAMAGED_ROW"),
        ("frame,x,y,sigma", "DAMAGED_ROW"),
        ("1,,3,4", "NON_FINITE_COORDINATE"),
        ("1,2,NaN,4", "NON_FINITE_COORDINATE"),
        ("1,1e999,3,4", "NON_FINITE_COORDINATE"),
        ('1,"1,234.5",3,4', "AMBIGUOUS_NUMBER"),
        ('1,"2,5",3,4', "AMBIGUOUS_NUMBER"),
    ],
)
def test_a_damaged_row_is_named_by_its_line(read, row, reason, line_end):
    content = "# note\nframe,x,y,sigma\n" + "1,2.5,3,4\n\n" * 10 + row + "\n" + "1,2,3,4\n" * 5
    with pytest.raises(InputError, match=r"table\.csv, line 23:") as error:
        read(content.replace("\n", line_end))
    assert error.value.reason == reason


@pytest.mark.parametrize("label", ["Total", "Summe", "Mittelwert", "Moyenne"])
def test_a_row_of_totals_is_no_point(read, label):
    with pytest.raises(InputError, match=rf"line 4:.*{label}"):
        read(f"id,x,y\n1,2,3\n2,4,5\n{label},6,8\n")


@pytest.mark.parametrize("rows", range(2, 8))
@pytest.mark.parametrize("end", ["", "\n", "\n" * 30])
def test_totals_are_found_wherever_a_block_ends(read, rows, end):
    with pytest.raises(InputError, match=rf"line {rows + 2}:.*Total"):
        read("id,x,y\n" + "1,2,3\n" * rows + "Total,6,8" + end)


@pytest.mark.parametrize("separator", " ,;\t")
def test_the_row_names_of_r_are_no_column(read, separator):
    def table(content):
        return content.replace("|", separator)

    points = read(table('"frame"|"x"|"y"\n"1"|5|1.5|2\n"2"|6|3|-4\n'))
    assert (points.coordinates.tolist(), points.frame.tolist()) == ([[1.5, 2], [3, -4]], [5, 6])
    assert logged(points) == ["row_names_skipped"]
    assert read(table('"x"|"y"\n"cell a"|1.5|2\n')).coordinates.tolist() == [[1.5, 2]]
    for named in ('""|"x"|"y"\n"1"|1.5|2\n', '"x"|"y"\n"1.5"|"2"\n'):
        assert (read(table(named)).coordinates.tolist(), logged(read(table(named)))) == ([[1.5, 2]], [])
    with pytest.raises(InputError, match=r"line 2: .*row\.names=FALSE"):
        read(table("x|y\n1|1.5|2\n2|3|4\n"))
    with pytest.raises(InputError, match=r"as R writes it.*columns"):
        read(bare := table('"1"|1.5|2\n"2"|3|4\n'))
    assert read(bare, columns=[None, "x", "y"]).coordinates.tolist() == [[1.5, 2], [3, 4]]


def test_a_quoted_name_and_a_cell_too_many_do_not_shift_the_columns(read):
    with pytest.raises(InputError, match="line 2: the row has 4 cells"):
        read('name,x,y\n"a",1.5,2,9\n"b",3,4,9\n')


def test_one_long_row_is_not_blamed_on_r(tmp_path, monkeypatch):
    monkeypatch.undo()
    (path := tmp_path / "table").write_text("x;y\n1;2\n3;4;5\n")
    with pytest.raises(InputError, match=r"line 3: .*mend or remove it$"):
        TextTable.open(path, lambda names: "x" in names).read([0, 1])


@pytest.mark.parametrize("padding", [" ", "  "])
def test_padding_before_a_quoted_channel_is_no_part_of_it(read, padding):
    rows = (f'{row},0,{padding * (row % 2)}"{"ab"[row % 3 == 0]}"\n' for row in range(30))
    assert read("x,y,channel\n" + "".join(rows), channel="b").coordinates[:, 0].tolist() == [*range(0, 30, 3)]


def test_row_names_before_an_empty_last_column_are_no_coordinate(read):
    for content in ('"x","y","note"\n"1",1.5,2,\n"2",3,4,\n', "x,y,\n1,1.5,2,\n2,3,4,\n"):
        with pytest.raises(InputError, match=r"row\.names=FALSE"):
            read(content)
    assert read('"name","x","y"\n"a",1.5,2,\n').coordinates.tolist() == [[1.5, 2]]


@pytest.mark.parametrize("between", ["\0\nVoxelSizeX : 1\nFirst Frame\tPosition X\tPosition Y\n", "\0" * 40])
def test_rows_after_a_footer_are_not_dropped(read, between):
    table = "First Frame\tPosition X [nm]\tPosition Y [nm]\n1\t2\t3\n"
    points = read(content := table + "\0\nVoxelSizeX : 0.1\nROI List : 1\t2\n")
    assert (len(points), points.source.digest[7:]) == (1, hashlib.sha256(content.encode()).hexdigest())
    with pytest.raises(InputError, match="rows after its footer"):
        read(table + between + "2\t4\t5\n")


def test_channels_that_take_turns(read):
    content = "x,y,channel\n" + "".join(f"{row},0,{['a', 'b', ' a ', ''][row % 4]}\n" for row in range(40))
    assert read(content, channel="a").coordinates[:, 0].tolist() == list(range(0, 40, 2))
    assert read(content).source.events[0]["channels"] == ["", "a", "b"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_blocks_hold_the_files_rows_whole(tmp_path, encoding):
    rows = ["1,2,Jörg\n", '3,4,"a\nb\n\nc"\n', '5,6,"""q"""\n', "7,8,\n"] * 3
    (path := tmp_path / "table").write_bytes(("Größe\nx,y,note\n" + "".join(rows)).encode(encoding))
    ends = np.cumsum([len(row.encode()) for row in rows])
    for size in (1, 2, 7, 23, 1000):
        text = file.TextFile(path)
        blocks = [block for block, _ in text.blocks(2, size)]
        assert b"".join(blocks).decode() == "".join(rows)
        assert set(np.cumsum(list(map(len, blocks)))) <= set(ends)
        assert text.digest == f"sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}"


def test_a_capped_call_gives_polars_work_for_one_thread(monkeypatch):
    """Polars parses each chunk on one thread, so one chunk must be nearly the whole block."""
    monkeypatch.undo()
    monkeypatch.setattr(work, "cores", lambda: 8)
    with work.limit(7):
        block = b"1234.5,7\n" * (bulk.block_bytes() // 9)
    chunks = pl.read_csv(block, has_header=False, schema=dict.fromkeys("ab", pl.Float64))["a"].chunk_lengths()
    assert max(chunks) > 0.85 * sum(chunks)


@pytest.mark.parametrize("separator", ", ")
def test_the_shape_of_a_block_is_that_of_its_split_lines(separator):
    chance, plain = random.Random(3), 0
    for _ in range(1500):
        width, unnamed, end = chance.randint(1, 6), chance.choice([0, 0, 1, 2]), chance.choice(["\n", "\r\n"])
        cells = ["1", "22", '"3"', "4" * 70]
        text = "".join(
            separator.join(chance.choices(cells, [9, 9, 2, 1], k=width) + [""] * unnamed) + end
            for _ in range(chance.randint(1, 30))
        )
        for _ in range(chance.randint(0, 2)):
            at = chance.randrange(len(text))
            noise = chance.choice([separator, "", *'\n\r"#%5'])
            text = text[:at] + noise + text[min(at + chance.randint(0, 1), len(text) - 1) :]
        rows = [line.removesuffix("\r").split(separator) for line in text.split("\n")[:-1]]
        is_plain = len(set(map(len, rows))) == 1 and all(
            len(row) >= width
            and not any(row[width:])
            and not row[0].startswith(("#", "%"))
            and not any("\r" in cell or not re.fullmatch('[^"]*|("[^"]*")*', cell) for cell in row)
            and (separator == "," or all(row) or row == [""])
            for row in rows
        )
        kinds = dict.fromkeys(["numbers", "whole", "gaps", "text"], frozenset())
        request = Request(
            names=["a"] * width, separator=separator, decimal=".", least_cells=width, ragged=False, **kinds
        )
        assert shape(text.encode(), request) == ((len(rows), len(rows[0])) if is_plain else None), repr(text)
        plain += is_plain
    assert 200 < plain < 1300


def test_the_column_numbers_of_pandas_are_no_point(read):
    table = pd.DataFrame([[1.5, 2], [3, 4], [5, 6]])
    points = read(table.to_csv(index=False))
    assert (points.coordinates.tolist(), logged(points)) == (table.to_numpy().tolist(), ["title_skipped"])
    with pytest.raises(InputError, match="no column for x among 'index', '0', '1'"):
        read(table.to_csv())
    assert len(read(table.to_csv(), columns=[None, "x", "y"])) == 3
    points = read("0,1\n2,3\n4.5,5\n")
    assert (len(points), logged(points)) == (3, ["first_row_counts_columns"])


@pytest.mark.parametrize("separator", ["\t", " "])
def test_three_decimals_after_a_comma(read, separator):
    points = read("frame|x|y|photons\n1|12,345|3,450|900\n2|13,000|45,678|1200\n".replace("|", separator))
    assert points.coordinates.tolist() == [[12.345, 3.45], [13, 45.678]]
    assert logged(points) == ["decimal_comma_assumed"]
    assert not logged(read("x|y\n12,345|3,450\n1013,000|0,678\n".replace("|", separator)))


def test_between_semicolons_a_late_comma_is_decimal_and_so_is_a_point_in_every_row(read, monkeypatch):
    monkeypatch.setattr(file, "HEAD_BYTES", 64)
    assert read("x;y\n" + "1000000;2000000\n" * 9 + "1,5;2\n").coordinates[-1].tolist() == [1.5, 2]
    assert read("x;y\n1.234;2.345\n").coordinates.tolist() == [[1.234, 2.345]]


def test_frames_below_a_formats_first_leave_it_unknown(read):
    assert [read(f"frame,xnano,ynano\n{frame},2,3\n").source.first_frame for frame in (0, 1)] == [None, 1]


@pytest.mark.parametrize(
    "content",
    [
        "x\ty\n1,234\t987\n",
        "x\ty\n1,234\t2,345\n987\t3,456\n",
        "x\ty\ts\n1,234\t2,345\t1.250\n",
        'x,y\n"1,234","2,345"\n',
        "x;y\n1.234;2,5\n",
        "x;y\n1.234;2.345\n987;3.456\n",
        "x;y\n1.234,5;2\n",
        "x;y\n1,5;2\n3;4.5",
    ],
)
def test_ambiguous_numbers_are_refused(read, content):
    with pytest.raises(InputError, match="thousands separator"):
        read(content)


def test_the_caller_settles_the_decimal_mark(read):
    assert read("x\ty\n1,234\t987\n", decimal=",").coordinates.tolist() == [[1.234, 987]]


def test_titles_are_logged_and_no_rows_is_a_table(read):
    points = read("My run\nframe,x,y,z\n")
    assert (points.coordinates.shape, logged(points)) == ((0, 3), ["title_skipped"])


def test_floats_are_correctly_rounded(read):
    chance = random.Random(0)
    cells = [f"{chance.getrandbits(80)}e{chance.randint(-40, 0)}" for _ in range(40)] + ["9007199254740993"]
    assert read("x,y\n" + "".join(f"{cell},0\n" for cell in cells)).coordinates[:, 0].tolist() == list(
        map(float, cells)
    )


def test_the_table_layer_on_its_own(tmp_path):
    (path := tmp_path / "spots").write_text("Object\nID;Name;Size\nId;Label;um\n1;a;nan\n\n2; b ;\n3;c;1,5\n")
    table = TextTable.open(path, lambda names: "size" in names)
    assert (table.titles, table.peek(1), table.find("area", " SIZE")) == (
        ["Object"],
        [["Id", "Label", "um"]],
        2,
    )
    table.skip(1)
    columns = table.read([2], whole=[0], text=[1], gaps=[2])
    assert str([columns[0].tolist(), columns[2].tolist()]) == "[[1, 2, 3], [nan, nan, 1.5]]"
    assert list(map(table.label, columns[1])) == list("abc")
    assert [table.line(row) for row in range(3)] == [4, 6, 7]


@pytest.mark.parametrize(
    ("separator", "decimal"), [(",", "."), (";", ","), ("\t", "."), (" ", "."), (" ", ",")]
)
@pytest.mark.parametrize("large", [False, True])
def test_the_bulk_reader_agrees_with_the_careful_one_or_declines(separator, decimal, large):
    kinds = {
        "numbers": {0, 1, 3},
        "whole": {0},
        "gaps": {3},
        "text": {2} if large or decimal == "." else set(),
    }
    request = Request(
        names=list("abcde"), separator=separator, decimal=decimal, least_cells=5, ragged=False, **kinds
    )
    noise = [*'\n\r\t ,;."#%+-e_\0', '""', '"1"', "nan", "inf", "# ", "\n\n", "\xb5", ""]
    chance, taken = random.Random(2), 0
    for _ in range(400):
        text = (separator.join(["1", f"2{decimal}5", "ab", "40", "5"]) + "\n") * 7
        for _ in range(chance.randint(1, 2)):
            at = chance.randrange(len(text))
            text = text[:at] + chance.choice(noise) + text[at + chance.randint(0, 2) :]
        if quick := bulk.read_block(text.encode(), request, large):
            slow = careful.read_block(
                text.encode(), request, lambda *_, text=text: AssertionError(repr(text))
            )
            labels = [label.strip() for label in request.labels]
            found, wanted = (
                {
                    at: str([labels[v] if at == 2 else v for v in each.tolist()])
                    for at, each in columns.items()
                }
                for columns, _ in (quick, slow)
            )
            assert (found, quick[1]) == (wanted, slow[1]), repr(text)
            taken += 1
    assert taken > 20
