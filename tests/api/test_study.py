"""The example of a whole study."""

import runpy
import sys
from functools import partial

import numpy as np
import pytest
from helpers import PLAIN, ROOT, compile_latex, events, shown, untracked

import pairsmith as ps
from pairsmith.core.datasets.simulators import SIMULATORS


@pytest.mark.slow
def test_the_study_widens_a_search_writes_a_table_that_fits_a_page_and_fine_tunes(tmp_path, monkeypatch):
    for name, simulate in SIMULATORS.items():
        monkeypatch.setitem(SIMULATORS, name, partial(simulate, samples=300))
    space = ps.Space
    monkeypatch.setattr(ps, "Space", lambda params, **lists: space(params=PLAIN | params, **lists))
    monkeypatch.setattr(sys, "argv", ["study.py", str(tmp_path), "2"])
    with untracked():
        runpy.run_path(str(ROOT / "examples" / "study.py"), run_name="__main__")

    narrow, wider = (shown(tmp_path / name)["trials"] for name in ("Two views", "wider"))
    trained = {event["run"] for event in events(tmp_path / "wider") if event["event"] == "reported"}
    assert [trial["params"] for trial in wider[:8]] == [trial["params"] for trial in narrow] and len(wider) == 12
    assert not trained & {f"trial-{trial['number']}" for trial in narrow if trial["state"] == "complete"}

    best, tuned, x = ps.load(tmp_path / "best"), ps.load(tmp_path / "fine-tuned"), ps.read_data("sim:multiview").x[:50]
    assert tuned.config.own_loop and 0 < np.abs(tuned.encode(x) - best.encode(x)).max() < 0.1 * best.encode(x).std()

    table = (tmp_path / "table.tex").read_text("utf-8")
    assert "Pair & Two views & Domains & Additive & Mean rank" in table and "InfoNCE $\\times$ KL" in table
    assert f"\\textbf{{{ps.Result(tmp_path / 'wider').best.test_mcc:.3f}}}" in table
    # As wide as the text of a one-column conference paper.
    compile_latex(f"\\hsize=5.5in\\noindent\n{table}", tmp_path)
    assert "Overfull \\hbox" not in (tmp_path / "t.log").read_text()
