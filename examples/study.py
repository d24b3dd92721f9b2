"""From searches to a paper: three data sets, one search widened, one LaTeX table, and the winner fine-tuned.

python examples/study.py [FOLDER [STEPS]]
"""

import sys
from pathlib import Path

import torch

import pairsmith as ps

DATA = {"Two views": "sim:multiview", "Domains": "sim:domains", "Additive": "sim:additive"}


def space(highest_weight: float) -> ps.Space:
    return ps.Space(
        tasks={"Autoencoder": "reconstruction", "InfoNCE": "contrastive"},
        constraints={"no prior": None, "KL": "kl(capacity_max=0)"},
        params={"kl.weight": ps.loguniform(1e-3, highest_weight)},
    )


def fine_tune(export: Path, data: ps.Data, steps: int, to: Path) -> None:
    module = ps.build(export, data, trained=True)
    before = module.score(data)["test"]["mcc"]
    optimizer = torch.optim.AdamW(module.parameters(), lr=1e-4)
    x = torch.tensor(data.x[data.splits.train])
    for _ in range(steps):
        loss = module.loss(x[torch.randint(len(x), (128,))])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    print("Last step:", ", ".join(f"{name} {value:.3f}" for name, value in module.terms.items()))
    after = ps.load(module.export(to, data, overwrite=True)).config.scores["test"]["mcc"]
    print(f"Test MCC of the exported seed: {before:.3f} before fine-tuning, {after:.3f} after.")


def main(out: Path = Path("runs/study"), steps: int = 500) -> None:
    # Equal allocation makes the rows comparable. Searches this small do without Ray.
    options = {"steps": steps, "confirm_seeds": 3, "allocation": "equal", "backend": "local"}
    results = {name: ps.tune(data, space(0.01), out=out / name, trials=8, **options) for name, data in DATA.items()}

    narrow, data = results["Two views"].folder, ps.read_data(DATA["Two views"])
    results["Two views"] = wider = ps.tune(data, space(1.0), out=out / "wider", start_from=narrow, trials=12, **options)

    comparison = ps.compare(results)
    print(comparison.table())
    (out / "table.tex").write_text(comparison.table("latex"), encoding="utf-8")
    comparison.figure(out / "figure.pdf")

    torch.manual_seed(0)
    fine_tune(wider.best.export(out / "best", overwrite=True), data, steps, out / "fine-tuned")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:2]), *map(int, sys.argv[2:3]))
