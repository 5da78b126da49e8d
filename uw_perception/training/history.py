"""What a run leaves for people: its log, and its curves as a table and a picture."""

from __future__ import annotations

import csv
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from tqdm import tqdm

from uw_perception.evaluation.charts import chart, sheet
from uw_perception.files import atomic, write_bytes

SCORES = ("AP", "AP50")
LOG, TABLE, PICTURE = "train.log", "curves.csv", "curves.svg"


class History:
    def __init__(self, folder: Path | None, rows: list[dict[str, float]]) -> None:
        """A process without a ``folder`` keeps the rows and writes nothing."""
        self._folder, self.rows = folder, rows
        self._pending: dict[str, list[float]] = defaultdict(list)

    def say(self, line: str) -> None:
        if self._folder is not None:
            tqdm.write(line)
            with (self._folder / LOG).open("a", encoding="utf-8") as log:
                print(line, file=log)

    def add_step(self, values: dict[str, float]) -> None:
        for name, value in values.items():
            self._pending[name].append(value)

    def add_row(self, place: dict[str, float], scores: dict[str, float]) -> None:
        """Close a row with the means of the steps since the last."""
        means = {name: sum(values) / len(values) for name, values in self._pending.items()}
        self._pending.clear()
        self.rows.append({**place, **means, **scores})
        self.say("  ".join(f"{name} {value:.4g}" for name, value in self.rows[-1].items()))
        if self._folder is not None:
            self._write(self._folder)

    def _write(self, folder: Path) -> None:
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        with atomic(folder / TABLE) as partial, partial.open("w", newline="") as file:
            writer = csv.DictWriter(file, columns)
            writer.writeheader()
            writer.writerows(self.rows)

        def curves(names: Sequence[str]) -> dict[str, tuple[list[float], list[float]]]:
            having = {name: [row for row in self.rows if name in row] for name in names}
            return {
                name: ([row["epoch"] for row in rows], [row[name] for row in rows]) for name, rows in having.items()
            }

        losses = [name for name in columns if name not in ("epoch", "minutes", "lr", *SCORES)]
        charts = [chart("Losses", "epoch", curves(losses)), chart("Validation", "epoch", curves(SCORES), top=1)]
        write_bytes(folder / PICTURE, sheet(charts).encode())
