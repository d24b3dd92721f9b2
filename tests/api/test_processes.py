"""The command as a process: what it connects to, and how it installs."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest
from helpers import COMMAND, ROOT, cli, isolated, shown, views_npz

pytestmark = pytest.mark.slow
CALLS = "connect,sendto,sendmsg,sendmmsg,bind,listen"
ADDRESS = r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"'
SEARCH = "run data.npz --out out --tasks masked --constraints kl --set model.width=12 --confirm-seeds 2"
SEARCH += " --trials 2 --steps 10"


def listened_on(calls):
    """Not every address that is bound: Ray finds a free port by binding to all of them, without listening."""
    bound, found = {}, set()
    for call in calls:
        if match := re.match(r"(\d+) +(bind|listen)\((\d+)", call):
            thread, name, socket = match.groups()
            if name == "bind":
                bound[thread, socket] = re.findall(ADDRESS, call)
            else:
                found.update(bound[thread, socket])
    return found


def users_own_modules(folder):
    (folder / "core").mkdir(parents=True)
    (folder / "core" / "__init__.py").write_text("MINE = True\n")
    (folder / "search.py").write_text("MINE = True\n")


@pytest.mark.ray
def test_a_private_ray_needs_only_loopback_and_no_home_to_write_in(tmp_path):
    if not shutil.which("strace"):
        pytest.skip("needs strace")
    views_npz(tmp_path / "data.npz")
    users_own_modules(tmp_path)
    (tmp_path / "home").mkdir()
    locked = [*isolated(), "sh", "-c", 'mount -t tmpfs -o ro none home && exec "$@"', "sh"]
    watch = ["strace", "-f", "--seccomp-bpf", "-qq", "-o", "trace", "-e", f"trace={CALLS}"]
    # Without the tests' own settings: the product must do it all by itself.
    environment = {name: value for name, value in os.environ.items() if name in ("PATH", "PYTHONPATH")}
    environment |= {"HOME": str(tmp_path / "home"), "LANG": "C.UTF-8"}
    done = subprocess.run(
        [*locked, *watch, *COMMAND, *SEARCH.split(), "--workers", "1"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    calls = (tmp_path / "trace").read_text(errors="replace").splitlines()
    reached = {address for call in calls if "bind(" not in call for address in re.findall(ADDRESS, call)}
    for addresses in (reached, listened_on(calls)):
        assert addresses and addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not [call for call in calls if "htons(53)" in call]
    known = ("Searching", "Warning: Validation and test", "Trials run", "[", "Done in")
    # matplotlib says where its cache went.
    said = [line for line in done.stderr.splitlines() if "matplotlib" not in line.lower()]
    assert all(line.startswith(known) for line in said), done.stderr
    assert done.stdout.lstrip().startswith("Best: masked × kl") and "pairsmith ui out" in done.stdout


def test_a_search_outlives_its_reader_and_a_second_run_changes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    views_npz("data.npz")
    piped = ["bash", "-o", "pipefail", "-c", '"$@" 2>&1 | head -n 1', "bash"]
    done = subprocess.run([*piped, *COMMAND, *SEARCH.split(), "--backend", "local"], capture_output=True, text=True)
    assert done.returncode == 0 and done.stdout.startswith("Searching") and shown(tmp_path / "out")["finished"]

    record = (tmp_path / "out" / "record.jsonl").read_bytes()
    again = cli(*SEARCH.split())
    assert "Best:" in again.stdout and "Resuming" in again.stderr and "Trials run" not in again.stderr
    assert (tmp_path / "out" / "record.jsonl").read_bytes() == record


def test_a_wheel_runs_beside_a_users_own_search_and_core(tmp_path):
    source, project = tmp_path / "source", tmp_path / "project"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "runs", "*.egg-info", "__pycache__"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python, site = tmp_path / "env" / "bin" / "python", next((tmp_path / "env").glob("lib/*/site-packages"))
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--target", site, source], check=True)
    for folder in ("core", "search", "spaces", "trials"):
        assert all((site / "pairsmith" / file.relative_to(ROOT)).exists() for file in (ROOT / folder).rglob("*.py"))
    shutil.rmtree(source)
    # The dependencies come from this environment; a path entry does not run its editable install's hook.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    users_own_modules(project)
    (project / "search.py").write_text(
        "import core, pairsmith as ps\n"
        f"assert core.MINE and ps.__file__.startswith({str(site)!r})\n"
        "space = ps.Space('masked', 'kl')\n"
        "result = ps.tune('data.npz', space, trials=1, steps=4, confirm_seeds=1, backend='local')\n"
        "print(ps.load(result.best.export('best')))\n"
    )
    views_npz(project / "data.npz")
    done = subprocess.run(
        [python, "search.py"], cwd=project, env=os.environ | {"PYTHONPATH": ""}, capture_output=True, text=True
    )
    assert "Representation(masked × kl" in done.stdout, done.stderr
    assert (project / "runs" / "data" / "mlflow.db").exists()
    assert {path.name for path in project.iterdir()} == {"core", "search.py", "data.npz", "runs", "best"}
