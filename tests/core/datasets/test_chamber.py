"""The light tunnel's download, from a server of the test's own."""

import hashlib
import io
import socket
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import suite_data
from helpers import cli, shared

import pairsmith as ps
from pairsmith.core.datasets import chamber

COLUMNS = ["timestamp", *chamber.FACTORS, *chamber.SENSORS]
TABLES = {
    name: pd.DataFrame(np.random.default_rng(seed).integers(256, size=(10, 15)), columns=COLUMNS)
    for seed, name in enumerate([*chamber.TABLES, "uniform_osr_1_mid.csv"])
}


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    state = SimpleNamespace(requests=0, archive=tmp_path / "downloads" / chamber.ARCHIVE)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            state.requests += 1
            self.send_response(200)
            self.end_headers()
            self.wfile.write(state.content)

    def publish(texts):
        with zipfile.ZipFile(file := io.BytesIO(), "w") as packed:
            for name, text in texts.items():
                packed.writestr(f"lt_interventions_standard_v1/{name}", text)
        state.content = file.getvalue()
        monkeypatch.setattr(chamber, "MD5", hashlib.md5(state.content).hexdigest())

    state.publish = publish
    publish({name: table.to_csv(index=False) for name, table in TABLES.items()})
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        monkeypatch.setattr(chamber, "ADDRESS", f"http://127.0.0.1:{server.server_port}/{chamber.ARCHIVE}")
        monkeypatch.setenv("PAIRSMITH_CACHE", str(tmp_path))
        monkeypatch.setenv("no_proxy", "*")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield state
        server.shutdown()


def test_it_is_fetched_once_and_needs_no_flags(publisher):
    data, rows = ps.read_data(chamber.NAME), pd.concat([TABLES[name] for name in chamber.TABLES])
    expected = [rows[list(names)].to_numpy() for names in (chamber.SENSORS, chamber.FACTORS)]
    assert data.fingerprint == ps.Data.from_arrays(*expected, np.arange(70) // 10).fingerprint
    assert data.fingerprint in cli("inspect", chamber.NAME).stdout and data.source.location == chamber.NAME
    other = ps.read_data(chamber.NAME, factors="angle_*", domain="")
    assert (other.features, other.factor_names, other.domain_count) == (7, ("angle_1", "angle_2"), 0)
    assert publisher.requests == 1
    with pytest.raises(ps.InputError, match="Did you mean 'chamber:light-tunnel'"):
        ps.read_data("chamber:light_tunnel")


def test_another_file_is_refused_and_not_kept(publisher):
    publisher.content = publisher.content[:-1]
    with pytest.raises(ps.InputError, match="not the published file"):
        ps.read_data(chamber.NAME)
    assert not [*publisher.archive.parent.iterdir()]
    publisher.archive.write_bytes(publisher.content)
    with pytest.raises(ps.InputError, match="Delete or replace it"):
        ps.read_data(chamber.NAME)


def test_offline_the_message_says_which_file_to_put_where(publisher, monkeypatch):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setattr(chamber, "ADDRESS", f"http://127.0.0.1:{deaf.getsockname()[1]}/{chamber.ARCHIVE}")
        done = cli("inspect", chamber.NAME)
        assert done.exit_code == 2 and chamber.ADDRESS in done.stderr and str(publisher.archive) in done.stderr
        publisher.archive.write_bytes(publisher.content)
        assert ps.read_data(chamber.NAME).samples == 70


@pytest.mark.slow
def test_the_real_tables_give_the_benchmarks_data(publisher):
    folder = shared("light_tunnel")
    publisher.publish({file.name: file.read_bytes() for file in folder.iterdir()})
    assert ps.read_data(chamber.NAME).fingerprint == suite_data.read("light_tunnel", folder.parent).fingerprint
