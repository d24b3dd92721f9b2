import numpy as np
import pytest
from helpers import shared, views_arrays

import pairsmith as ps

CLEAN = "a,b,größe,site\n1.5,-2,0.25,north\n3,4e-3,1250.5,south\n-0.5,6,7,north\n"
ROLES = {"observations": "a,b", "factors": "größe", "domain": "site"}
EXPECTED = ps.Data.from_arrays([[1.5, -2], [3, 4e-3], [-0.5, 6]], [0.25, 1250.5, 7], [0, 1, 0])


def read(tmp_path, content, **roles):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return ps.read_data(path, **roles or ROLES)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        CLEAN.encode("utf-32"),
        CLEAN.replace("a,b,größe", "A,B,Größe"),
        "Run 7, as exported\n\n" + CLEAN.replace("south\n", "south\n,,,\n\n"),
        "Title,,,\n" + CLEAN,
        "".join(f"{index or ''},{line}\n" for index, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_tables_as_people_save_them(tmp_path, content):
    assert read(tmp_path, content).fingerprint == EXPECTED.fingerprint
    assert read(tmp_path, content, factors="größe", domain="site").fingerprint == EXPECTED.fingerprint


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("4e-3", "inf"), "line 3, column 'b': 'inf' is not a finite number"),
        (CLEAN.replace("4e-3", '"1,234"'), "line 3, column 'b'.*decimals or thousands"),
        ("a;b;größe;site\n1,5;1.250;3;north\n", "line 2, column 'b': the point.*decimals or thousands"),
        (CLEAN.replace("south", "south,9"), "line 3: 5 cells under a header of 4"),
        (CLEAN.replace("south", ""), "line 3, column 'site': the cell is empty"),
        (CLEAN.replace("site", "sites"), "Unknown column 'site'.*Did you mean 'sites'"),
        (CLEAN.replace("site", "a"), "2 columns called 'a'|Unknown column 'site'"),
        (CLEAN + "Total,1,2,3\n", "line 5: 'Total' is a summary"),
        ("1,2,3\n4,5,6\n", "numbers where the header should be"),
        (CLEAN.replace("south", '"south'), "line 3: a quote is never closed"),
        ("", "has no data"),
        (bytes(range(256)), "not a text file"),
        (CLEAN.encode("cp1252"), "encoding UTF-8.*--encoding"),
    ],
)
def test_bad_tables_name_the_place(tmp_path, content, message):
    with pytest.raises(ps.InputError, match=message):
        read(tmp_path, content)


def test_categories_that_differ_in_case_alone_are_pointed_out(tmp_path):
    data = read(tmp_path, CLEAN.replace("south", "North"))
    assert data.domain_count == 2 and "spells 'north' in several ways" in data.notes[0]


def test_rows_without_factors_are_unlabelled_but_half_labelled_ones_are_refused(tmp_path):
    assert read(tmp_path, "x,p,q\n1,2,3\n4,,\n", factors="p,q").has_factors.ravel().tolist() == [True, False]
    with pytest.raises(ps.InputError, match="line 3, column 'q'"):
        read(tmp_path, "x,p,q\n1,2,3\n4,5,\n", factors="p,q")


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"observations": "a,b", "factors": "b"}, "both an observation and a factor"),
        ({"observations": "a,b", "factors": "B"}, "both an observation and a factor"),
        ({"observations": "a,a"}, "named twice"),
        ({"view": "site"}, "need --id"),
        ({"observations": "a", "id": "site"}, "'north' has 2 rows"),
        ({"observations": "a", "id": "site", "view": "b"}, "rows where most have"),
        ({"observations": "a", "domain": "@file"}, "needs a folder"),
        ({"observations": "a", "factors": "b", "score": "c"}, "Unknown factor 'c'"),
    ],
)
def test_bad_roles(tmp_path, roles, message):
    with pytest.raises(ps.InputError, match=message):
        read(tmp_path, CLEAN, **roles)


@pytest.mark.parametrize(("role", "layout"), [("view", "views"), ("time", "time")])
def test_long_tables_fold_into_samples(tmp_path, role, layout):
    content = "id,slot,x,z\n7,10,4,1\n3,10,2,0\n3,9,1,0\n7,9,3,1\n"
    data = read(tmp_path, content, factors="z", id="id", **{role: "slot"})
    assert data.fingerprint == ps.Data.from_arrays([[[1], [2]], [[3], [4]]], [0, 1], layout=layout).fingerprint


def test_uneven_time_steps_are_pointed_out_and_labels_follow_their_rows(tmp_path):
    data = read(tmp_path, "id,t,x,y\n1,50,1,c\n1,0,2,a\n1,1,3,b\n", observations="x", label="y", id="id", time="t")
    assert "range from 1 to 49" in data.notes[0] and data.labels.tolist() == [[0, 1, 2]]


def test_a_folder_gives_a_domain_per_file_whatever_the_column_order(tmp_path):
    (tmp_path / "b.csv").write_text("z,x\n30,3\n")
    (tmp_path / "a.csv").write_text("x,z\n1,10\n2,20\n")
    (tmp_path / "LICENSE").write_text("not data")
    data = ps.read_data(tmp_path, factors="z", domain="@file")
    assert data.fingerprint == ps.Data.from_arrays([[1], [2], [3]], [10, 20, 30], [0, 0, 1]).fingerprint


def test_light_tunnel():
    data = ps.read_data(shared("light_tunnel"), observations="ir_1,vis_1", factors="red,blue", domain="@file")
    assert (data.samples, data.domain_count) == (16_000, 7)


def test_npz_forms(tmp_path):
    x, z = views_arrays(20)
    u, path = np.arange(20) % 2, tmp_path / "data.npz"
    expected = ps.Data.from_arrays(x, z, u, layout="time").fingerprint
    np.savez(path, x=x, factors=z, domains=u, layout="time")
    assert ps.read_data(path).fingerprint == expected
    np.savez(path, xt=x, yt=np.stack([z, z], 1), ct=u[:, None].astype(float))
    assert ps.read_data(path).fingerprint == expected
    np.savez(path, left=x[..., :2], right=x[..., 2:], truth=z, env=u, spare=u)
    data = ps.read_data(path, observations="left,right", factors="truth", domain="env", layout="time")
    assert data.fingerprint == expected and "spare" in data.notes[0]


def test_bad_npz(tmp_path):
    path = tmp_path / "data.npz"
    for arrays, message in [
        ({"obs": np.ones((3, 2))}, "no key 'x'.*obs"),
        ({"x": np.array([{}], dtype=object)}, "Cannot read 'x'"),
        ({"x": np.ones((3, 2)), "factors": np.ones(2)}, r"data\.npz: factors has 2 samples"),
    ]:
        np.savez(path, **arrays)
        with pytest.raises(ps.InputError, match=message):
            ps.read_data(path)
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(ps.InputError, match="damaged"):
        ps.read_data(path)


def test_missing_data_names_the_near_match(tmp_path):
    (tmp_path / "sensors.csv").write_text(CLEAN)
    for location, near in [(tmp_path / "sensor.csv", "sensors.csv"), ("sim:multi", "sim:multiview")]:
        with pytest.raises(ps.InputError, match=f"Did you mean '{near}'"):
            ps.read_data(location)
