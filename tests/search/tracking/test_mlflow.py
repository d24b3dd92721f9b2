"""A search in MLflow and its UI, after its folder has been sent to someone else."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT, SMALL, browser_page, cli, mlflow_runs, search_here, shown, views_data
from mlflow import MlflowClient
from playwright.sync_api import expect

import pairsmith as ps
from pairsmith.search.results.markup import markdown_text
from pairsmith.search.results.publishing import publish
from pairsmith.search.state.folder import claim
from pairsmith.search.state.planning import make_plan
from pairsmith.search.state.record import Record
from pairsmith.search.tracking.copier import Copier
from pairsmith.search.tracking.experiment import open_experiment
from pairsmith.search.tracking.runs import RunContent, RunWriter, metric_values
from pairsmith.search.tracking.store import open_store

pytestmark = pytest.mark.slow
TASK = "<i>(it's,*[a]*"


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A finished search that nothing has opened since its move."""
    root, space = tmp_path_factory.mktemp("mlflow"), ps.Space({TASK: "masked"}, "kl,l1", params=SMALL)
    options = {"trials": 2, "steps": 10, "confirm_seeds": 2, "tags": {"study": "<b>first</b>"}}
    ps.tune(views_data(), space, out=root / "before", backend="local", **options)
    return (root / "before").rename(root / "after")


@pytest.fixture
def sent(moved, tmp_path):
    return shutil.copytree(moved, tmp_path / "mes résultats 100%")


def test_the_logged_winner_runs_without_pairsmith_and_without_sync(moved, sent):
    codes = ps.Result(sent).best.load().encode(np.eye(6))
    client, runs = mlflow_runs(sent)
    parent, trial = runs["search"], runs["trial-0"].data
    assert {"report.html", "figures", "space.json"} <= {f.path for f in client.list_artifacts(parent.info.run_id)}
    assert [trial.metrics[name] for name in ("lambda", "mask_ratio", "beta_over_gamma")] == [0.01, 0.25, 0]
    assert {"validation_mcc", "task_loss", "kl.penalty", "kl.kl", "kl.capacity"} <= trial.metrics.keys()
    script = (
        "import sys; sys.modules['pairsmith'] = None\n"
        "import mlflow, numpy\n"
        "mlflow.set_tracking_uri('sqlite:///mlflow.db')\n"
        "print([mlflow.pyfunc.load_model(model).predict(numpy.eye(6)).tolist() for model in sys.argv[1:]])"
    )
    address = parent.data.tags["best.model"]
    path = moved / "mlflow-artifacts" / "models" / address.removeprefix("models:/") / "artifacts"
    done = subprocess.run([sys.executable, "-c", script, address, path], cwd=sent, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(json.loads(done.stdout), [codes, codes], atol=1e-5)


def test_sync_writes_no_artifact_where_a_store_says_and_copies_to_another_store(sent, tmp_path):
    outside = tmp_path / "outside"
    with closing(sqlite3.connect(sent / "mlflow.db")) as store, store:
        store.execute("UPDATE experiments SET artifact_location = ?", [outside.as_uri()])
        store.execute("UPDATE runs SET artifact_uri = ?", [f"{sent.as_uri()}/mlflow-artifacts/../../outside"])
        store.execute("UPDATE logged_models SET artifact_location = ?, status = 1", [outside.as_uri()])
        store.execute("DELETE FROM tags WHERE key = 'pairsmith.copied' AND value LIKE '%report'")
    other = open_store(tmp_path / "other")
    assert cli("sync", sent, "--tracking-uri", other).exit_code == 0
    client, runs = mlflow_runs(sent)
    parent = runs["search"].info
    assert not outside.exists() and "result.md" in {file.path for file in client.list_artifacts(parent.run_id)}
    assert len(client.search_logged_models([parent.experiment_id])) == 1
    assert mlflow_runs(uri=other)[1].keys() == runs.keys()


def test_the_snippet_of_the_docs_loads_the_winner(moved, tmp_path):
    shutil.copytree(moved, tmp_path / "runs" / "mine")
    codes = ps.Result(tmp_path / "runs" / "mine").best.load().encode(np.eye(6))
    (snippet,) = re.findall(r"```py\n(import mlflow.*?)```", (ROOT / "docs" / "results.md").read_text(), re.DOTALL)
    script = f"import numpy; x = numpy.eye(6)\n{snippet}print(codes.tolist())"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    np.testing.assert_allclose(json.loads(done.stdout), codes, atol=1e-5)


def test_pairs_baselines_and_the_model_agree_with_the_table(sent):
    summary, (client, runs) = shown(sent), mlflow_runs(sent, kinds=("pair", "baseline", "upper-bound"))
    for row in summary["pairs"]:
        run = runs[f"pair {TASK} × {row['constraint']}"].data
        logged = [run.metrics[key] for key in ("rank", "test_mcc", "test_mcc_low", "test_mcc_high", "lambda")]
        assert logged == [row["rank"], row["test_mcc"], *row["interval"], row["params"][f"{row['constraint']}.weight"]]
        assert run.params.items() >= {key: str(value) for key, value in row["params"].items()}.items()
        assert run.tags["study"] == "<b>first</b>"
    assert runs["baseline: PCA"].data.metrics["test_mcc"] == summary["floors"]["pca"]
    assert runs["supervised upper bound"].data.metrics["test_mcc"] == summary["ceiling"]
    for trial in summary["trials"]:
        run = mlflow_runs(sent)[1][f"trial-{trial['number']}"].data
        assert run.metrics["best_validation_mcc"] == trial["score"] and "score" not in run.metrics
        assert run.params["readout.kind"] == trial["params"]["readout.kind"]
    (model,), config = client.search_logged_models(["1"]), ps.Result(sent).best.config
    scores = {each.key: each.value for each in model.metrics}
    assert model.name == f"before - {config.label}".replace("'", "_") and model.params["seed"] == str(config.seed)
    assert (scores["test_mcc"], scores["mean_test_mcc"]) == (config.scores["test"]["mcc"], summary["best"]["test_mcc"])
    (stored,) = (sent / "mlflow-artifacts").rglob("config.json")
    assert json.loads(stored.read_text()) == config.model_dump(mode="json")


def copied(folder):
    history = Record(folder).history
    Copier(
        history, folder, open_store(folder, history.experiment), folder / "mlflow-artifacts", history.experiment
    ).sync(False)


def test_an_extended_search_keeps_its_earlier_model_and_the_users_notes(sent, data):
    client, before = mlflow_runs(sent, kinds=["pair"])
    linked = mlflow_runs(sent)[1]["search"].data.tags["best.model"]
    for run in before.values():
        client.set_tag(run.info.run_id, "mlflow.note.content", "mine")
    history = search_here(sent, data, ps.Space({TASK: "masked"}, "kl,l1", params=SMALL), trials=7, seeds=2).history
    publish(history, sent, (result := ps.Result(sent)).best.load, pytest.fail, data)
    copied(sent)
    after = mlflow_runs(sent, kinds=["pair"])[1]
    assert {run.info.run_id for run in after.values()} != {run.info.run_id for run in before.values()}
    for row in shown(sent)["pairs"]:
        run = after[f"pair {TASK} × {row['constraint']}"].data
        assert (run.params["trial"], run.metrics["test_mcc"]) == (str(row["trial"]), row["test_mcc"])
        assert run.tags["mlflow.note.content"] == "mine"
    models = {model.model_uri: model for model in client.search_logged_models(["1"])}
    model = models.pop(mlflow_runs(sent)[1]["search"].data.tags["best.model"])
    assert list(models) == [linked] and model.params["optimizer.lr"] == str(result.best.params["optimizer.lr"])


def test_a_promoted_trial_shows_its_whole_curve_and_its_final_readout(tmp_path, data):
    plan, (pair,) = make_plan(data, ps.Space("masked", "kl"), steps=10)
    record, trial = Record.create(tmp_path, plan), {"run": "trial-0", "seconds": 1.0}
    config = pair.config({"kl.weight": 0.5}, 0, 10).model_dump()
    record.append("labelled", experiment="/Users/me/it's", tags={})
    record.append("proposed", run="trial-0", kind="trial", number=0, is_default=False, config=config)
    for state, step, readout in (("pruned", 2, "ica"), ("complete", 10, "promax")):
        point = {"step": step, "score": step / 20, "terms": {}, "readouts": {readout: step / 20, "none": 0.0}}
        record.append("reported", **trial, state=state, points=[point])
        copied(tmp_path)
        client, runs = mlflow_runs(tmp_path, experiment="/Users/me/it's")
        run = runs["trial-0"]
        assert (run.data.params["readout.kind"], run.data.tags["state"]) == (readout, state)
        record.append("promoted", run="trial-0")
    assert run.data.tags["promoted"] == "true" and run.data.metrics["best_validation_mcc"] == 0.5
    assert [each.step for each in client.get_metric_history(run.info.run_id, "validation_mcc")] == [2, 10]


def test_a_running_search_shows_each_pairs_best_score_so_far(tmp_path, data):
    plan, (pair,) = make_plan(data, ps.Space("masked", "kl"), steps=10)
    config = pair.config({"kl.weight": 0.5}, 0, 10).model_dump()
    with claim(tmp_path, plan) as record, browser_page() as page:
        record.append("proposed", run="trial-0", kind="trial", number=0, is_default=False, config=config)
        point = {"step": 10, "score": 0.625, "terms": {}}
        record.append("reported", run="trial-0", state="complete", points=[point], seconds=1.0)
        Copier(record.history, tmp_path, open_store(tmp_path), tmp_path / "mlflow-artifacts", "pairsmith").sync(True)
        with served(tmp_path) as (address, _):
            page.goto(address)
            cell = page.locator(".ag-row[row-index='0'] [col-id='metrics.`best_validation_mcc`']")
            expect(cell).to_have_text("0.625", timeout=60_000)


def test_a_deleted_experiment_is_made_again(sent):
    client, before = mlflow_runs(sent)
    client.delete_experiment(before["search"].info.experiment_id)
    copied(sent)
    after = mlflow_runs(sent)[1]
    assert after.keys() == before.keys() and after["search"].info.experiment_id == "2"
    assert client.get_experiment("1").lifecycle_stage == "deleted"


def test_databricks_needs_a_path_as_the_experiments_name():
    with pytest.raises(ps.SearchError, match="--experiment /Users/"):
        open_experiment(SimpleNamespace(tracking_uri="databricks://profile"), "pairsmith", "mcc", None)


@contextmanager
def rate_limited(server, refused):
    """A stand-in before `server` that answers its third and fourth POST with 429. `refused` gets their times."""
    posts = count(1)

    class Proxy(BaseHTTPRequestHandler):
        def answer(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.command == "POST" and next(posts) in (3, 4):
                refused.append(time.monotonic())
                status, reply = 429, b"{}"
            else:
                with closing(HTTPConnection(server.removeprefix("http://"))) as connection:
                    connection.request(self.command, self.path, body, {"Content-Type": "application/json"})
                    response = connection.getresponse()
                    status, reply = response.status, response.read()
            self.send_response(status)
            self.send_header("Retry-After", "2")
            self.end_headers()
            self.wfile.write(reply)

        do_GET = do_POST = do_PATCH = answer

    with HTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}"
        proxy.shutdown()


def test_a_real_server_with_a_rate_limit_a_deleted_experiment_and_more_than_a_batch(moved, sent, tmp_path, monkeypatch):
    refused, host = [], shutil.copytree(moved, tmp_path / "host")
    with served(host) as (address, _):
        server = address.split("/#")[0]
        with rate_limited(server, refused) as proxy:
            assert cli("sync", sent, "--tracking-uri", proxy, "--experiment", "ours").exit_code == 0
        client, runs = mlflow_runs(uri=server, experiment="ours")
        assert runs.keys() == mlflow_runs(sent)[1].keys() and refused[1] - refused[0] >= 2
        experiment = runs["search"].info.experiment_id

        curve = [value for step in range(1500) for value in metric_values({"a (b)": step}, 0, step)]
        large = RunContent("large", "complete", 0, 1, {}, dict.fromkeys(map(str, range(150)), 1), curve, "色" * 9000)
        writer = RunWriter(client, experiment, "other")
        for name, content in (("large", large), ("second", replace(large, metrics=[], params={}))):
            writer.write(name, "done", content)
        assert len(client.get_metric_history(writer.id("large"), "a _b_")) == 1500
        monkeypatch.setattr(client, "search_runs", partial(client.search_runs, max_results=1))
        assert not any(RunWriter(client, experiment, "other").due(name, "done") for name in ("large", "second"))

        client.delete_experiment(experiment)
        done = cli("sync", sent, "--tracking-uri", server, "--experiment", "ours")
        assert done.exit_code and "Restore it, or give another --experiment" in " ".join(done.stderr.split())
        with closing(HTTPConnection(server.removeprefix("http://"))) as connection:
            connection.request("GET", "/", headers={"Host": "elsewhere.invalid"})
            assert connection.getresponse().status == 403


@contextmanager
def served(*folders, **options):
    command = [sys.executable, "-m", "pairsmith", "ui", *folders]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options) as ui:
        try:
            said = ""
            while not (line := ui.stdout.readline()).startswith("Open "):
                assert line, said
                said += line
            yield line.split()[-1], said
        finally:
            ui.terminate()
    assert ui.returncode == 143


def follow(page, link):
    """In the same tab, where a click would open another."""
    page.goto(page.url.split("#")[0] + page.get_by_role("link", name=link, exact=True).get_attribute("href"))


def test_the_ui_opens_on_the_winner_and_runs_none_of_a_folders_files(sent):
    for module in ("uvicorn", "mlflow", "fastapi", "typer"):
        (sent / f"{module}.py").write_text(f"open({str(sent / 'ran')!r}, 'w')")
    best = ps.Result(sent).best
    with browser_page() as page, served(".", cwd=sent) as (address, said):
        assert not (sent / "ran").exists() and address.startswith("http://127.0.0.1:") and "copy" not in said
        page.set_viewport_size({"width": 1280, "height": 800})
        page.goto(address)
        top = page.locator(".ag-row[row-index='0']")
        expect(top.get_by_role("link")).to_have_text(best.config.label, timeout=60_000)
        for column, value in (("test_mcc", best.test_mcc), ("lambda", best.params[f"{best.constraint}.weight"])):
            cell = top.locator(f"[col-id='metrics.`{column}`']")
            expect(cell).to_be_in_viewport(ratio=1)
            assert float(cell.inner_text()) == pytest.approx(value)
        expect(page.get_by_role("link", name="baseline: PCA")).to_be_attached()
        score = top.locator("[col-id='metrics.`test_mcc`']")
        top.get_by_role("link").click()
        page.get_by_role("link", name="The winning model").wait_for()
        for step in (page.go_back, page.reload):
            step()
            expect(score).to_be_in_viewport(timeout=60_000)
        follow(page, "trials")
        page.get_by_role("link", name=f"#0 {TASK} × kl").wait_for()
        page.get_by_role("columnheader").get_by_text("best_validation_mcc").wait_for()
        expect(page.get_by_text("Tables show its last step, which need not be its best")).to_be_attached()

        page.goto(address)
        top.get_by_role("link").click()
        follow(page, "This pair's trials and fresh seeds")
        page.get_by_role("link", name=f"seed 1 {best.config.label}").first.wait_for()
        expect(page.get_by_role("link", name=f"× {'l1' if best.constraint == 'kl' else 'kl'}")).to_have_count(0)

        page.goto(address)
        top.get_by_role("link").click()
        pair = page.url
        follow(page, "seed 1")
        sections = page.get_by_text(re.compile(r"^(Score|Training loss|Model metrics)$")).locator("visible=true")
        expect(sections).to_have_text(["Model metrics", "Score", "Training loss", "Model metrics"], timeout=60_000)
        page.goto(pair)
        follow(page, "The winning model")
        for shown_there in ("optimizer.lr", "mean_test_mcc"):
            page.get_by_text(shown_there, exact=True).first.wait_for()
        page.goto(pair)
        follow(page, "its config.json")
        page.get_by_text("config.json", exact=True).wait_for()

        parent = mlflow_runs(sent)[1]["search"].info
        reply = page.request.get(f"{address.split('#')[0]}get-artifact?path=result.md&run_uuid={parent.run_id}")
        assert parent.artifact_uri.startswith(sent.as_uri())
        assert reply.text().startswith(f"Best: {markdown_text(best.config.label)}")
        page.request.post(f"{address.split('#')[0]}api/2.0/mlflow/registered-models/create", data={"name": "kept"})
    assert [model.name for model in mlflow_runs(sent)[0].search_registered_models()] == ["kept"]


def test_copies_of_one_name_stay_apart_live_and_keep_notes(moved, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    first, second = (shutil.copytree(moved, tmp_path / name / "run") for name in "ab")
    (first / "mlflow.db").unlink()
    with claim(second, None) as record:
        config = record.history.trials[0].config.model_dump()
        record.append("proposed", run="trial-2", kind="trial", number=2, is_default=False, config=config)
        with browser_page() as page, served(first, second, second) as (address, said):
            assert "keeps your notes" in said
            point = {"step": 1, "score": 0.1, "terms": {}}
            record.append("reported", run="trial-2", state="running", points=[point], seconds=1.0)
            page.goto(address)
            for name in (f"a/run: {TASK} × kl", f"b/run: {TASK} × kl"):
                row = page.locator(".ag-row", has=page.get_by_role("link", name=name, exact=True))
                row.get_by_role("checkbox").first.check()
            page.get_by_role("button", name="Compare").click()
            page.get_by_text("Comparing 2 Runs").first.wait_for()
            query = {"experiment_ids": ["1"], "filter": "attributes.status = 'RUNNING' and tags.kind = 'trial'"}
            for _ in range(30):
                if found := page.request.post(f"{address.split('#')[0]}api/2.0/mlflow/runs/search", data=query).json():
                    break
                page.wait_for_timeout(1000)
            assert [run["info"]["run_name"] for run in found["runs"]] == [f"b/run: #2 {TASK} × kl"]
            note = {"run_id": found["runs"][0]["info"]["run_id"], "key": "mlflow.note.content", "value": "mine"}
            page.request.post(f"{address.split('#')[0]}api/2.0/mlflow/runs/set-tag", data=note)
    with served(second, first) as (address, _):
        run = MlflowClient(address.split("/#")[0]).get_run(note["run_id"])
        assert run.data.tags["mlflow.note.content"] == "mine"
    assert not (first / "mlflow.db").exists()
