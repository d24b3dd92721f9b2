"""Where trials run, by the machine and the model's size."""

import pytest
import torch
from helpers import Crash, search_here, shown, views_data

import pairsmith as ps
from pairsmith.search.execution import timing
from pairsmith.search.execution.placement import Hardware, Placement, Timing, place
from pairsmith.trials.training.batches import TrainingData

GB = 2**30
#: By how many times a GPU takes a step faster than a CPU.
SMALL, MIDDLE, LARGE = (Timing(speedup, 1.0, GB // 10, 16 * GB) for speedup in (0.7, 3.0, 40.0))
ONE_GPU = [{"CPU": 16, "GPU": 1}]


def placed(nodes, *timings, trials=100, warn=pytest.fail, **options):
    return place(nodes, Hardware(**options), trials, lambda: timings, warn)


@pytest.mark.parametrize(
    ("nodes", "size", "options", "words", "share"),
    [
        ([{"CPU": 8}], LARGE, {"workers": 3}, "3 at a time on the CPU", None),
        (ONE_GPU, LARGE, {"device": "cpu"}, "16 at a time on the CPU", None),
        ([{"CPU": 4}, *ONE_GPU], SMALL, {}, "20 at a time on the CPU", None),
        (ONE_GPU, MIDDLE, {}, "16 at a time, 4 per GPU and the rest on CPUs", 1 / 16),
        (ONE_GPU, MIDDLE, {"workers": 3}, "3 at a time, 3 per GPU", 0.3333),
        (ONE_GPU, LARGE, {}, "4 at a time, 4 per GPU", 0.25),
        (ONE_GPU, Timing(40.0, 1.0, 4 * GB, 16 * GB), {}, "2 at a time, 2 per GPU", 0.5),
        (ONE_GPU, SMALL, {"device": "cuda"}, "4 at a time, 4 per GPU", 0.25),
        (ONE_GPU, SMALL, {"trials_per_gpu": 6}, "6 at a time, 6 per GPU", 0.1666),
        ([{"CPU": 5, "GPU": 4}], LARGE, {}, "4 at a time, 1 per GPU", 1),
        ([{"CPU": 4}, {"CPU": 2, "GPU": 1}], LARGE, {}, "2 at a time, 2 per GPU", 0.5),
        ([{"CPU": 32, "GPU": 4}], LARGE, {"workers": 5}, "4 at a time, 1 per GPU", 1),
        ([{"CPU": 32, "GPU": 4}], MIDDLE, {"trials": 8}, "8 at a time, 2 per GPU", 0.5),
        ([{"CPU": 64}, *ONE_GPU], MIDDLE, {}, "80 at a time on the CPU", None),
    ],
)
def test_placement(nodes, size, options, words, share):
    placement = placed(nodes, size, **options)
    assert (str(placement), placement.resources.get("GPU")) == (words, share)


@pytest.mark.parametrize(
    ("timings", "words", "warning"),
    [
        ([None], "16 at a time on the CPU", "a GPU that torch cannot use"),
        ([], "16 at a time on the CPU", "No GPU was free"),
        ([Timing(40.0, 1.0, 20 * 10**9, 16 * 10**9)], "1 at a time, 1 per GPU", "30.5 GB of a GPU that has 16.0 GB"),
    ],
)
def test_a_gpu_that_will_not_do_is_announced(timings, words, warning):
    warnings = []
    assert str(placed(ONE_GPU, *timings, warn=warnings.append)) == words
    assert len(warnings) == 1 and warning in warnings[0]


@pytest.mark.parametrize(
    ("nodes", "device", "message"),
    [([{"CPU": 2}], "cuda", "no Ray node"), ([{"GPU": 1}], "auto", "No node"), (ONE_GPU, "cuda", "torch cannot use")],
)
def test_a_request_that_the_nodes_cannot_meet_is_refused(nodes, device, message):
    with pytest.raises(ps.InputError, match=message):
        placed(nodes, LARGE, None, device=device)


def test_making_room_on_a_gpu_idles_no_spare_cpu():
    assert Placement(16, 1, per_gpu=4, beside=12).roomier() == Placement(16, 1, per_gpu=2, beside=14)
    assert Placement(6, 2, per_gpu=3).roomier() == Placement(2, 2, per_gpu=1)


@pytest.mark.slow
def test_the_model_that_is_timed_is_at_the_top_of_its_ranges(monkeypatch):
    data, trainers, make = views_data(), [], timing.Trainer
    monkeypatch.setattr(timing, "Trainer", lambda *given: trainers.append(make(*given)) or trainers[-1])
    (pair,), _ = ps.Space("masked", "kl", params={"model.width": ps.choice(8, 24)}).pairs(data)
    assert timing.seconds_per_step(pair, TrainingData(data)) > 0
    assert trainers[0].config.params["model.width"] == 24 and trainers[0].step > 1


def test_slots_follow_the_nodes():
    assert Placement(2).on([{"CPU": 2}, {"CPU": 8}], None).slots == 10
    assert Placement(4, 1, per_gpu=4).on([*ONE_GPU, *ONE_GPU, {"CPU": 8}], 7).slots == 7


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_a_gpu_that_is_not_there_is_refused_while_there_is_work_for_it(tmp_path, data, space):
    with pytest.raises(ps.InputError, match="torch finds none"):
        ps.tune(data, out=tmp_path / "out", device="cuda")
    assert not (tmp_path / "out").exists()
    with pytest.raises(Crash):
        search_here(tmp_path, data, space, trials=1, seeds=0, crash_after=1)
    with pytest.raises(ps.InputError, match="torch finds none"):
        search_here(tmp_path, data, space, trials=1, seeds=0, backend="ray", device="cuda")
    for device in ("auto", "cuda"):
        search_here(tmp_path, data, space, trials=1, seeds=0, device=device)
        assert [trial["device"] for trial in shown(tmp_path)["trials"]] == ["cpu"]
