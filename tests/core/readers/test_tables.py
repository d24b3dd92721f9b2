"""Tables as the field saves them: packed, wide, turned, and with headers of other shapes."""

import gzip
import re
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from helpers import cli

import pairsmith as ps
from pairsmith.core._utils import limits
from pairsmith.core.readers import text_table

FRAME = pd.DataFrame({"a": [1.5, 3, -0.5], "b": [2, 4, 6], "z": [0.1, 0.2, 0.3], "site": ["1.1", "1.10", "1.1"]})
ROLES = {"factors": "z", "domain": "site"}
EXPECTED = ps.Data.from_arrays(FRAME[["a", "b"]], FRAME.z, [0, 1, 0]).fingerprint


def read(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text)
    return ps.read_data(tmp_path / "t.csv", **options)


@pytest.mark.parametrize("name", ["t.csv.gz", "t.tsv.gz", "T.XLSX"])
def test_packed_tables_have_the_plain_fingerprint_alone_and_in_a_folder(tmp_path, name):
    if "gz" in name:
        FRAME.to_csv(tmp_path / name, sep="\t" if "tsv" in name else ",")
    else:
        with (tmp_path / name).open("wb") as file:
            FRAME.to_excel(file, startrow=2, startcol=1)
    assert {ps.read_data(path, **ROLES).fingerprint for path in (tmp_path / name, tmp_path)} == {EXPECTED}
    np.save(tmp_path / "x.npy", np.ones((5, 2)))
    assert ps.read_data(tmp_path).samples == 5
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-30])
    with pytest.raises(ps.InputError, match="damaged"):
        ps.read_data(tmp_path / name)


def test_limits_count_unpacked_bytes(tmp_path, monkeypatch):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(b"a\n" + b"1\n" * 10**5))
    pd.DataFrame({"a": range(500)}).to_excel(tmp_path / "t.xlsx")
    monkeypatch.setattr(limits, "TEXT_TABLE_BYTES", 10**4)
    for name in ("t.csv.gz", "t.xlsx"):
        with pytest.raises(ps.InputError, match=r"too large.*10,000"):
            ps.read_data(tmp_path / name)


def rewritten(path, old, new):
    with zipfile.ZipFile(path) as book:
        members = {name: book.read(name) for name in book.namelist()}
    with zipfile.ZipFile(path, "w") as book:
        for name, content in members.items():
            book.writestr(name, re.sub(old, new, content))
    return path


def test_a_sheet_is_measured_by_its_cells_and_not_by_what_it_claims(tmp_path):
    FRAME.to_excel(path := tmp_path / "t.xlsx")
    claim = rb'dimension ref="[^"]*"'
    assert ps.read_data(rewritten(path, claim, b'dimension ref="A1:XFD99999"'), **ROLES).fingerprint == EXPECTED
    book = openpyxl.load_workbook(path)
    book.active["XFD4100"] = 1
    book.save(path)
    with pytest.raises(ps.InputError, match="stray cells up to row 4,100 and column 16,384"):
        ps.read_data(rewritten(path, claim, b'dimension ref="A1:B2"'))


def test_a_text_that_many_cells_share_counts_for_each(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TEXT_TABLE_BYTES", 10**5)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as book:
        book.writestr("xl/worksheets/sheet1.xml", "<row>" + '<c t="s"><v>0</v></c>' * 101 + "</row>")
        book.writestr("xl/sharedStrings.xml", f"<sst><si><t>{'x' * 1000}</t></si></sst>")
    with pytest.raises(ps.InputError, match="101,000 characters"):
        ps.read_data(tmp_path / "t.xlsx")


def test_sheets_are_chosen_by_name_and_messages_have_their_row(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        pd.DataFrame({"Exported on": ["Monday"]}).to_excel(book, sheet_name="Cover", index=False)
        FRAME.to_excel(book, sheet_name="Good")
        FRAME.assign(b=[2, "?", 6]).to_excel(book, sheet_name="Bad", startrow=3)
    assert "sheet 'Good' is read, and not 'Bad'" in " ".join(ps.read_data(path, **ROLES).notes)
    for sheet, message in [("bad", "line 6, column 'b'"), ("God", "Did you mean 'Good'")]:
        with pytest.raises(ps.InputError, match=message):
            ps.read_data(path, sheet=sheet, **ROLES)
    with pytest.raises(ps.InputError, match="no use for --sheet"):
        read(tmp_path, FRAME.to_csv(), sheet="Good")


def test_a_missing_extra_is_named_with_its_command(tmp_path, monkeypatch):
    for package, name in (("python_calamine", "t.xlsx"), ("h5py", "t.h5ad")):
        monkeypatch.setitem(sys.modules, package, None)
        (tmp_path / name).touch()
        with pytest.raises(ps.InputError, match=rf"{package}.*pip install '.\[formats\]'"):
            ps.read_data(tmp_path / name)


def test_lines_and_values_are_right_across_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(text_table, "BLOCK_BYTES", 400)
    monkeypatch.setattr(text_table, "BLOCK_BYTES_PER_COLUMN", 0)
    lines = ["x,y,note", *(f"{n},{n / 4},ok" for n in range(200))]
    lines[70], lines[120], lines[150] = '69,17.25,"two\nlines, one cell"\n\n,,', "119,29.75", "149,−1,ok,"
    data = read(tmp_path, "\n".join(lines), observations="x,y")
    assert data.x[:, 0].tolist() == [[n, -1 if n == 149 else n / 4] for n in range(200)]
    lines[180] = "179,?,ok"
    with pytest.raises(ps.InputError, match=r"line 184, column 'y': '\?' is not"):
        read(tmp_path, "\n".join(lines), observations="x,y")


@pytest.mark.slow
def test_25000_columns(tmp_path):
    values = np.arange(75_000).reshape(3, -1) + 0.5
    lines = [[f"gene{n}" for n in range(25_000)], *values.astype(str)]
    data = read(tmp_path, "\n".join(map(",".join, lines)), factors="gene0")
    assert (data.x[:, 0] == values[:, 1:]).all() and data.feature_names[-1] == "gene24999"


def test_numbers_in_the_first_line_are_names_or_data_as_the_flag_says(tmp_path):
    text = "400,402.5,405,900\n1,2,3,4\n5,6,7,8\n"
    with pytest.raises(ps.InputError, match=r"--header 1.*--header 0"):
        read(tmp_path, text)
    assert read(tmp_path, text, header=1, observations="401:500").feature_names == ("402.5", "405")
    assert read(tmp_path, text, header=0, factors="0").x[:, 0].tolist() == [[402.5, 405, 900], [2, 3, 4], [6, 7, 8]]
    assert read(tmp_path, ",400,402\n0,1,2\n1,3,4\n").feature_names == ("400", "402")


@pytest.mark.parametrize("delimiter", [" ", "\t", ","])
def test_a_header_without_a_cell_for_the_row_names(tmp_path, delimiter):
    text = '"a" "b" "z" "site"\n"1" 1.5 2 0.1 "x"\n"2" 3 4 0.2 "y"\n"3" -0.5 6 0.3 "x"\n'
    data = read(tmp_path, text.replace(" ", delimiter), **ROLES)
    assert data.fingerprint == EXPECTED and "row names" in data.notes[0]


def test_unquoted_decimal_commas_are_no_row_names(tmp_path):
    with pytest.raises(ps.InputError, match="line 2: 3 cells under a header of 2"):
        read(tmp_path, "a,b\n1,2,5\n1,3,5\n")


def test_several_header_rows(tmp_path):
    columns = pd.MultiIndex.from_product(
        [["DLC_resnet50"], ["nose", "tail"], ["x", "y", "likelihood"]], names=["scorer", "bodyparts", "coords"]
    )
    text = pd.DataFrame(np.arange(18).reshape(3, 6), columns=columns).to_csv()
    assert read(tmp_path, text).features == 6
    data = read(tmp_path, text, observations="*_x,*_y")
    assert data.feature_names == ("nose_x", "tail_x", "nose_y", "tail_y") and data.x[1, 0].tolist() == [6, 9, 7, 10]
    assert read(tmp_path, "a,b\nmm,kg\n1,2\n", header=2).feature_names == ("a_mm", "b_kg")
    with pytest.raises(ps.InputError, match=r"holds units.*--header 2"):
        read(tmp_path, "a,b\nmm,kg\n1,2\n")


@pytest.mark.parametrize("date", ["2024-01-31", "2024-01-31 13:00:00", "31.01.2024", "13:00"])
def test_a_date_column_suggests_time(tmp_path, date):
    with pytest.raises(ps.InputError, match="give --time 'taken at'"):
        read(tmp_path, f"taken at,x\n{date},1\n{date},2\n", observations="*")


def test_patterns_and_ranges_pass_over_columns_with_another_role():
    frame = pd.DataFrame(np.eye(7), columns=["s1", "s2", "s_true", "u [mm]", "s*", "yaw_a", "yaw_b"])

    def observed(names):
        return ps.read_data(frame, observations=names, factors="s_true,yaw*").feature_names

    assert observed("S?") == ("s1", "s2", "s*") and observed("s*") == ("s*",) and observed("* [mm]") == ("u [mm]",)
    assert observed("s2:u [mm],s1,*") == ("s2", "u [mm]", "s1", "s*")
    with pytest.raises(ps.InputError, match=r"Unknown column 't\*'"):
        observed("t*")
    data = ps.read_data(frame, factors="s1:s2,yaw*", periodic="yaw*=360", categorical="s?", score="*_b")
    assert (data.periods, data.categorical, data.scored) == ({2: 360, 3: 360}, (0, 1), (3,))


def test_genes_as_rows(tmp_path):
    turned = FRAME.set_axis(["c1", "c2", "c3"]).T
    turned.to_csv(tmp_path / "t.csv")
    turned.astype(str).to_parquet(tmp_path / "t.parquet")
    worded = turned.replace({"1.1": "north", "1.10": "south"})
    for form in (tmp_path / "t.csv", tmp_path / "t.parquet", worded):
        assert ps.read_data(form, transpose=True, **ROLES).fingerprint == EXPECTED
    assert EXPECTED in cli("inspect", tmp_path / "t.csv", "--transpose", "--factors", "z", "--domain", "site").stdout
    with pytest.raises(ps.InputError, match=r"line 3, column 'c2' \('g2'\): 'x' is not"):
        read(tmp_path, "gene,c1,c2\ng1,1,2\ng2,3,x\n", transpose=True)
