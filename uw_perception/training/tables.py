"""The papers' tables: what each row trains, and what the paper reports for it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

_SEABED = ("holothurian", "echinus", "scallop", "starfish")


@dataclass(frozen=True)
class Benchmark:
    images: int
    classes: tuple[str, ...]
    test_images: int | None = None  # where the published split is known exactly


BENCHMARKS = {
    "DUO": Benchmark(7782, _SEABED, 1111),
    "UDD": Benchmark(2227, _SEABED[:3]),
    "UTDAC2020": Benchmark(6461, _SEABED),
    "RUOD": Benchmark(14000, (*_SEABED, "fish", "corals", "diver", "cuttlefish", "turtle", "jellyfish")),
}
SYNONYMS = {"seacucumber": "holothurian", "seaurchin": "echinus"}  # UDD's spellings


@dataclass(frozen=True)
class Row:
    name: str
    model: dict[str, Any]  # changes to the paper's architecture
    scores: dict[str, tuple[float, ...]]  # the paper's, in %, by benchmark, in the order of the table's metrics
    cost: dict[str, float] = field(default_factory=dict)  # the paper's parameters (M), GFLOPs and frames a second


@dataclass(frozen=True)
class Table:
    title: str
    recipe: str
    metrics: tuple[str, ...]
    rows: tuple[Row, ...]
    resplit: bool = False  # 8:1:1 over all the images, in place of the published split

    @property
    def benchmarks(self) -> tuple[str, ...]:
        return tuple(self.rows[0].scores)


def _yolo(
    *, dual: bool = True, adown: bool = True, focal: bool = True, scsa: bool = True, dyhead: bool = True
) -> dict[str, Any]:
    plain_head = {"levels": [64, 128, 256], "dynamic_blocks": 0, "ghost": False, "class_width": 64}
    return {"backbone": {"dual": dual, "adown": adown, "focal": focal}, "scsa": scsa, **({} if dyhead else plain_head)}


# Each rung of YOLO-DAFS's ablation, with the paper's parameters and GFLOPs.
RUNGS = {
    "YOLO11n": (_yolo(dual=False, dyhead=False, adown=False, focal=False, scsa=False), 2.591, 6.4),
    "+A": (_yolo(dyhead=False, adown=False, focal=False, scsa=False), 2.531, 6.4),
    "+A+B": (_yolo(adown=False, focal=False, scsa=False), 3.677, 8.5),
    "+A+B+C": (_yolo(focal=False, scsa=False), 3.167, 7.3),
    "+A+B+C+C2PSF": (_yolo(scsa=False), 3.187, 7.3),
    "+A+B+C+SCSA": (_yolo(focal=False), 3.173, 7.1),
    "YOLO-DAFS": (_yolo(), 3.193, 7.1),
}


def _yolo_table(title: str, benchmarks: tuple[str, ...], scores: dict[str, tuple[float, ...]]) -> Table:
    rows = tuple(
        Row(
            name,
            RUNGS[name][0],
            {benchmark: values[2 * index : 2 * index + 2] for index, benchmark in enumerate(benchmarks)},
            {"parameters": RUNGS[name][1], "gflops": RUNGS[name][2]},
        )
        for name, values in scores.items()
    )
    return Table(title, "yolo_dafs_paper", ("AP50", "AP"), rows, resplit=True)


_RT_DETR, _CFP, _UCF = {"cfp": False, "cqi": False}, {"cqi": False}, dict[str, Any]()
_RT_COST, _UCF_COST = {"parameters": 36.57, "fps": 57.9}, {"parameters": 44.28, "fps": 18.9}
_ALL_SIX = ("AP", "AP50", "AP75", "APs", "APm", "APl")

TABLES = {
    "ucf_detr_1": Table(
        "UCF-DETR, table 1: DUO",
        "ucf_detr_paper",
        _ALL_SIX[:3],
        (
            Row("RT-DETR", _RT_DETR, {"DUO": (64.2, 84.5, 71.9)}, _RT_COST),
            Row("UCF-DETR", _UCF, {"DUO": (66.4, 85.5, 73.9)}, _UCF_COST),
        ),
    ),
    "ucf_detr_2": Table(
        "UCF-DETR, table 2: UDD",
        "ucf_detr_paper",
        _ALL_SIX,
        (
            Row("RT-DETR", _RT_DETR, {"UDD": (26.8, 60.4, 17.2, 15.3, 24.8, 33.1)}),
            Row("UCF-DETR", _UCF, {"UDD": (30.9, 71.1, 19.3, 18.7, 30.1, 31.3)}),
        ),
    ),
    "ucf_detr_3": Table(
        "UCF-DETR, table 3: CFP and CQI on DUO",
        "ucf_detr_paper",
        _ALL_SIX,
        (
            Row("RT-DETR", _RT_DETR, {"DUO": (64.2, 84.5, 71.9, 51.6, 65.7, 63.4)}, _RT_COST),
            Row("+CFP", _CFP, {"DUO": (65.8, 85.5, 73.9, 56.1, 67.7, 65.2)}),
            Row("UCF-DETR", _UCF, {"DUO": (66.4, 85.5, 73.9, 58.6, 68.1, 65.0)}, _UCF_COST),
        ),
    ),
    "yolo_dafs_1": _yolo_table(
        "YOLO-DAFS, table 1: ablation on UTDAC2020",
        ("UTDAC2020",),
        {
            "YOLO11n": (81.7, 47.6),
            "+A": (82.1, 47.7),
            "+A+B": (83.2, 48.3),
            "+A+B+C": (83.8, 48.8),
            "YOLO-DAFS": (84.2, 49.5),
        },
    ),
    "yolo_dafs_2": _yolo_table(
        "YOLO-DAFS, table 2: ablation on DUO",
        ("DUO",),
        {
            "YOLO11n": (82.8, 62.2),
            "+A": (83.2, 62.8),
            "+A+B": (84.2, 65.0),
            "+A+B+C": (84.6, 65.0),
            "YOLO-DAFS": (84.4, 65.2),
        },
    ),
    "yolo_dafs_3": _yolo_table(
        "YOLO-DAFS, table 3: attention",
        ("UTDAC2020", "DUO"),
        {
            "+A+B+C": (83.8, 48.8, 84.6, 65.0),
            "+A+B+C+C2PSF": (83.3, 48.7, 84.1, 64.2),
            "+A+B+C+SCSA": (83.4, 48.8, 83.7, 64.2),
        },
    ),
    "yolo_dafs_4": _yolo_table(
        "YOLO-DAFS, table 4: three datasets",
        ("UTDAC2020", "DUO", "RUOD"),
        {"YOLO11n": (81.8, 47.6, 82.8, 62.2, 85.5, 62.0), "YOLO-DAFS": (84.2, 49.5, 84.4, 65.2, 86.7, 63.3)},
    ),
}
