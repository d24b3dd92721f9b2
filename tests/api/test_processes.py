"""The command as a process: what it connects to, and how it installs."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig

import pytest
from helpers import COMMAND, ROOT, command, views_npz

pytestmark = pytest.mark.slow
ADDRESS = r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"'
SEARCH = "run data.npz --out out --tasks masked --constraints kl --set model.width=12 --confirm-seeds 2"


def test_a_local_search_connects_to_loopback_only(tmp_path):
    isolate = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if not all(map(shutil.which, ("strace", "unshare", "ip"))) or subprocess.run([*isolate, "true"]).returncode:
        pytest.skip("needs strace, and the right to make a network namespace")
    views_npz(tmp_path / "data.npz")
    watch = ["strace", "-f", "--seccomp-bpf", "-qq", "-o", "trace", "-e", "trace=connect,sendto,sendmsg,sendmmsg,bind"]
    # Without the tests' own settings, and with a new home: the product must do it all by itself.
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LANG": "C.UTF-8"}
    done = subprocess.run(
        [*isolate, *watch, *COMMAND, *SEARCH.split(), "--trials", "2", "--steps", "10"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    calls = (tmp_path / "trace").read_text(errors="replace").splitlines()
    reached = {address for call in calls if "bind(" not in call for address in re.findall(ADDRESS, call)}
    assert reached and reached <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not [call for call in calls if "htons(53)" in call]
    known = ("Searching", "Warning: Validation and test", "Trials run", "[searching", "[confirming", "Done in")
    assert all(line.startswith(known) for line in done.stderr.splitlines()), done.stderr
    assert done.stdout.lstrip().startswith("Best: masked × kl") and "pairsmith ui out" in done.stdout

    record = (tmp_path / "out" / "record.jsonl").read_bytes()
    again = command(*SEARCH.split(), "--trials", "2", "--steps", "10", cwd=tmp_path, env=environment)
    assert "Best:" in again.stdout and "Trials run" not in again.stderr
    assert (tmp_path / "out" / "record.jsonl").read_bytes() == record


def test_a_wheel_runs_beside_a_users_own_search_and_core(tmp_path):
    source, project = tmp_path / "source", tmp_path / "project"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "runs", "*.egg-info", "__pycache__"))
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    python, site = tmp_path / "env" / "bin" / "python", next((tmp_path / "env").glob("lib/*/site-packages"))
    install = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-build-isolation"]
    subprocess.run([*install, "--target", site, source], check=True)
    shutil.rmtree(source)
    # The dependencies come from this environment; a path entry does not run its editable install's hook.
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    (project / "core").mkdir(parents=True)
    (project / "core" / "__init__.py").write_text("MINE = True\n")
    (project / "search.py").write_text(
        "import core, pairsmith as ps\n"
        f"assert core.MINE and ps.__file__.startswith({str(site)!r})\n"
        "result = ps.tune('data.npz', ps.Space('masked', 'kl'), trials=2, steps=10, confirm_seeds=1)\n"
        "print(ps.load(result.best.export('best')))\n"
    )
    views_npz(project / "data.npz")
    done = subprocess.run([python, "search.py"], cwd=project, capture_output=True, text=True)
    assert "Representation(masked × kl" in done.stdout, done.stderr
    assert (project / "runs" / "data" / "mlflow.db").exists()
    assert {path.name for path in project.iterdir()} == {"core", "search.py", "data.npz", "runs", "best"}
