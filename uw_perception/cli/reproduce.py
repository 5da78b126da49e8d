"""``reproduce``."""

from __future__ import annotations

from argparse import Namespace

from uw_perception.cli.common import Report, print_table
from uw_perception.errors import UserError
from uw_perception.files import write_json
from uw_perception.settings import nearest
from uw_perception.training.recipe import load_recipe
from uw_perception.training.tables import BENCHMARKS, TABLES, Table

_COSTS = {"parameters": "parameters, M", "gflops": "GFLOPs", "fps": "frames/s"}


def reproduce_command(arguments: Namespace) -> Report:
    if arguments.table is None:
        return _list_tables()
    name = arguments.table.lower().replace("-", "_").replace("table", "").replace("__", "_")
    if name not in TABLES:
        raise UserError(f"unknown table '{arguments.table}': {nearest(name, TABLES)}")
    table = TABLES[name]
    if not arguments.data:
        raise UserError(f"{name} needs --data, with {' or '.join(table.benchmarks)}")

    from uw_perception.cli.train import changes_of, team_of
    from uw_perception.datasets.reading import read_dataset
    from uw_perception.training.reproduce import reproduce

    datasets, changes, team = [read_dataset(path) for path in arguments.data], changes_of(arguments), team_of(arguments)
    first = load_recipe(table.recipe, changes).seed
    rows = []
    for splits in datasets:
        results = reproduce(
            table, splits, arguments.out, team, changes, range(first, first + arguments.seeds), arguments.limit
        )
        rows += [{"data": splits.path.name, **result} for result in results]
    report = {"table": name, "title": table.title, "comparable": all(row["comparable"] for row in rows), "rows": rows}
    if team.leads:
        write_json(arguments.out / f"{name}.json", report)
        _print_rows(table, rows)
    return report


def _print_rows(table: Table, rows: list[Report]) -> None:
    def cell(row: Report, key: str) -> str:
        digits = 3 if key == "parameters" else 1
        spread = f" ± {row['deviation'][key]:.1f}" if key in row["deviation"] else ""
        return f"{row['ours'][key]:.{digits}f}{spread} ({row['paper'].get(key, '-')})"

    print(f"\n{table.title}. Ours, with the paper's in brackets; scores in %.")
    print_table(
        ["", "data", *table.metrics, *_COSTS.values(), ""],
        (
            [
                row["row"],
                f"{row['data']} ({row['paper_benchmark']})",
                *(cell(row, key) for key in (*table.metrics, *_COSTS)),
                "" if row["comparable"] else "not comparable",
            ]
            for row in rows
        ),
    )
    print(*dict.fromkeys(row["remark"] for row in rows if row["remark"]), sep="\n")


def _list_tables() -> Report:
    listed: dict[str, Report] = {}
    for name, table in TABLES.items():
        epochs = load_recipe(table.recipe).epochs
        images = sum(BENCHMARKS[benchmark].images for benchmark in table.benchmarks) * (0.8 if table.resplit else 0.85)
        runs = len(table.rows) * len(table.benchmarks)
        listed[name] = {
            "title": table.title,
            "data": table.benchmarks,
            "runs": runs,
            "epochs": epochs,
            "training_images": round(images * epochs * len(table.rows), -3),
        }
    rows = (
        [
            name,
            own["title"],
            ", ".join(own["data"]),
            own["runs"],
            f"{own['epochs']:g}",
            f"{own['training_images']:,.0f}",
        ]
        for name, own in listed.items()
    )
    print_table(["table", "", "data", "runs", "epochs", "cost: images to train on, about"], rows)
    return {"tables": listed}
