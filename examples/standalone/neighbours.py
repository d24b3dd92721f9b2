"""Print the rows whose codes are nearest to one row's: `python neighbours.py EXPORT TABLE.csv ROW`."""

import csv
import json
import sys
from pathlib import Path

import torch


def encode(export: Path, table: Path) -> torch.Tensor:
    columns = json.loads((export / "config.json").read_text("utf-8"))["data"]["features"]
    with table.open(newline="", encoding="utf-8-sig") as file:
        rows = torch.tensor([[float(row[name]) for name in columns] for row in csv.DictReader(file)])
    with torch.no_grad():
        return torch.export.load(export / "encoder.pt2").module()(rows)


if __name__ == "__main__":
    codes, query = encode(Path(sys.argv[1]), Path(sys.argv[2])), int(sys.argv[3])
    distances = (codes - codes[query]).norm(dim=1)
    for row in [row for row in distances.argsort().tolist() if row != query][:5]:
        print(f"row {row}: distance {distances[row]:.4f}")
