"""A result belongs to the code that made it."""

import pytest
from helpers import PLAIN, search_here, shown

import pairsmith as ps
from pairsmith.search.state.code import hashes

CELL = """
import pairsmith as ps
SCALE = 2.0
POWER = 2
calls = []

def size(z, shift=0.0):
    return (z - shift).abs().pow(POWER)

class Base(ps.Constraint):
    limit = 5
    @property
    def gain(self):
        return 1.5

class Mine(Base):
    rate = ps.Param(0.5, ps.uniform(0, 1))
    def penalty(self, out):
        calls.append(1)
        if out.progress > 2:
            return 0
        return SCALE * self.gain * size(out.z).clamp(max=self.limit).mean()

def spread(codes, truth):
    return float(codes.std())
"""


def run(cell):
    """As in a notebook: there is no source file."""
    exec(cell, names := {"__name__": "__main__"})
    return names


def digest(cell):
    return hashes([("mine", run(cell)["Mine"]())])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (".mean()", ".sum()"),
        ("SCALE = 2.0", "SCALE = 3.0"),
        ("POWER = 2", "POWER = 1"),
        ("shift=0.0", "shift=0.1"),
        (".abs()", ".relu()"),
        ("limit = 5", "limit = 6"),
        ("return 1.5", "return 2.5"),
        ("uniform(0, 1)", "uniform(0, 2)"),
        ("progress > 2", "progress < 2"),
    ],
)
def test_an_edit_changes_the_hash_wherever_it_is(before, after):
    assert digest(CELL) != digest(CELL.replace(before, after))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("import pairsmith", "\n\n# A note.\nimport pairsmith"),
        ("        calls.append(1)", '        """Why."""\n\n        # How.\n        calls.append(1)'),
        ("size(out.z).clamp(max=self.limit)", "size(\n out.z\n).clamp(\n max=self.limit\n)"),
        ("calls = []", "calls = [1, 1]"),
        ("codes.std()", "codes.var()"),
    ],
)
def test_comments_layout_logs_and_other_code_do_not(before, after):
    assert digest(CELL) == digest(CELL.replace(before, after))


def test_imported_code_and_counters_play_no_part():
    cell = """
import pairsmith as ps
class Mine(ps.Constraint):
    calls = 0
    def penalty(self, out):
        Mine.calls += 1
        return helper(out.z)
"""
    found = []
    for calls, library in enumerate(["def helper(z): return z.sum()", "def helper(z): return z.mean()"]):
        exec(library, imported := {"__name__": "library"})
        names = run(cell)
        names["helper"], names["Mine"].calls = imported["helper"], calls
        found.append(hashes([("mine", names["Mine"]())]))
    assert found[0] == found[1] != {}


def test_built_in_parts_have_no_hash():
    assert hashes([("kl", ps.constraints.KL())]) == {}


@pytest.mark.parametrize(("before", "after", "name"), [(".mean()", ".sum()", "mine"), ("std", "var", "your metric")])
def test_an_edit_is_refused_by_name_unless_one_insists(tmp_path, data, before, after, name):
    def search(cell, **options):
        names = run(cell)
        space = ps.Space("masked", names["Mine"], params=PLAIN)
        search_here(tmp_path, data, space, trials=1, seeds=0, steps=2, metric=names["spread"], **options)

    search(CELL)
    with pytest.raises(ps.InputError, match=f"The code of {name} has changed.*allow_edits"):
        search(CELL.replace(before, after))
    search(CELL.replace(before, after), allow_edits=True)
    search(CELL.replace(before, after))
    assert f"The code of {name} was edited after 1 trials" in shown(tmp_path)["cautions"][-1]


@pytest.mark.parametrize("trials", [1, 2])
def test_a_hash_of_an_older_release_stops_nothing(tmp_path, data, monkeypatch, trials):
    space = ps.Space("masked", run(CELL)["Mine"], params=PLAIN)
    with monkeypatch.context() as patch:
        patch.setattr("pairsmith.search.state.planning.hashes", lambda _: {"mine": "py3.11:0123456789abcdef"})
        before = search_here(tmp_path, data, space, trials=1, seeds=0, steps=2).path.read_bytes()
    record = search_here(tmp_path, data, space, trials=trials, seeds=0, steps=2)
    assert len(record.history.trials) == trials and not record.history.edits
    assert (record.path.read_bytes() == before) == (trials == 1)
