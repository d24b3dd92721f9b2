"""A search on two Ray nodes, one of which is then killed. Run it in namespaces of its own: see test_cluster.py.

It follows the recipe in docs/clusters.md. The second node can see none of the first one's files.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
from helpers import PLAIN, events, views_data

import pairsmith as ps

HEAD = "127.0.0.2:6379"
RAY = [sys.executable, "-m", "ray.scripts.scripts"]
NODE = ["start", "--block", "--disable-usage-stats", "--object-store-memory=100000000"]
PARTS = """
import os, time
import pairsmith as ps

class Slow(ps.tasks.Masked):
    def loss(self, out):
        # Slow until the node is gone, so that the search outlasts the start of every worker.
        time.sleep(0.002 if os.path.exists("GONE") else 0.1)
        return super().loss(out)
"""


def start(command):
    node = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, start_new_session=True)
    assert any("Ray runtime started" in line for line in node.stdout)
    return node


def main(scratch, out):
    (Path.home() / "ray_bootstrap_config.yaml").write_text("{}")
    subprocess.run(["mount", "-t", "tmpfs", "none", scratch], check=True)
    os.environ |= {"RAY_TMPDIR": scratch, "TMPDIR": scratch}
    start(
        [
            *RAY,
            *NODE,
            "--head",
            "--node-ip-address=127.0.0.2",
            "--port=6379",
            "--include-dashboard=false",
            "--num-cpus=1",
            "--num-gpus=1",
        ]
    )
    blind = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        f'mount -t tmpfs none {scratch} && mount -t tmpfs none {out} && exec "$@"',
    ]
    second = start(
        [*blind, "sh", *RAY, *NODE, f"--address={HEAD}", "--node-ip-address=127.0.0.3", "--num-cpus=2", "--num-gpus=2"]
    )

    # A module that no worker could import.
    (module := Path(scratch) / "mine.py").write_text(PARTS.replace("GONE", f"{out}/killed"))
    sys.path.append(scratch)
    import mine

    module.unlink()
    folder = Path(out) / "search"

    def remove_the_second_node():
        places = set()
        while len(places) < 3:
            time.sleep(0.1)
            found = events(folder) if (folder / "record.jsonl").exists() else []
            places = {(e["worker"]["node"], *e["worker"]["gpus"]) for e in found if "worker" in e}
        for process in [*psutil.Process(second.pid).children(recursive=True), psutil.Process(second.pid)]:
            process.send_signal(signal.SIGKILL)
        (Path(out) / "killed").write_text(str(time.time()))

    threading.Thread(target=remove_the_second_node, daemon=True).start()
    space = ps.Space(mine.Slow, "kl", params=PLAIN)
    ps.tune(views_data(), space, out=folder, trials=16, steps=100, confirm_seeds=1, address=HEAD, trials_per_gpu=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
