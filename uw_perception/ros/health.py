"""What a camera's recent frames say about it. Needs no ROS."""

from __future__ import annotations

import time
from collections import deque

import numpy as np

from uw_perception.evaluation.survey import percentiles
from uw_perception.media.images import Array, Image

OK, WARN, ERROR = range(3)
SILENT_SECONDS = 3.0
FROZEN_SECONDS, FROZEN_FRAMES = 3.0, 3
RECENT_SECONDS = 5.0
BLACK, WHITE = 16, 240  # 99% of a black picture's values are below the one, 90% of a washed-out one's above the other


class Health:
    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._heard = self._changed = self._answered = time.monotonic()
        self._latencies: deque[tuple[float, float]] = deque(maxlen=300)
        self._work: deque[float] = deque(maxlen=15)
        self._history: deque[tuple[float, dict[str, int]]] = deque(maxlen=4)
        self._sample: Array | None = None
        self._repeats = 0
        self._troubles: dict[str, tuple[float, int, str]] = {}

    @property
    def silence(self) -> float:
        return time.monotonic() - self._heard

    def heard(self) -> None:
        self._heard = time.monotonic()

    def answered(self, received: float, started: float, view: Image) -> None:
        self._answered = now = time.monotonic()
        self._latencies.append((now, (now - received) * 1e3))
        self._work.append((now - started) * 1e3)
        sample = view[::9, ::9].copy()
        self._repeats = self._repeats + 1 if self._sample is not None and np.array_equal(sample, self._sample) else 0
        if not self._repeats:
            self._changed = now
        self._sample = sample

    def trouble(self, kind: str, level: int, text: str) -> bool:
        """Note something to report for the next few seconds. True at most that often, for the log."""
        now = time.monotonic()
        due = now - self._troubles.get(f"logged {kind}", (-np.inf,))[0] > RECENT_SECONDS
        self._troubles |= {kind: (now, level, text), **({f"logged {kind}": (now, OK, "")} if due else {})}
        return due

    def findings(self, counts: dict[str, int]) -> list[tuple[int, str]]:
        """What is wrong, apart from silence."""
        now = time.monotonic()
        found = [
            (level, text)
            for when, level, text in list(self._troubles.values())
            if level and now - when < RECENT_SECONDS
        ]
        if self.silence > SILENT_SECONDS:
            return found
        if (
            now - self._answered > 2 * RECENT_SECONDS
            and self._history
            and counts["dropped"] > self._history[0][1]["dropped"]
        ):
            found.append((WARN, "Frames arrive but none is answered: a video stream may lack key frames."))
        if self._sample is not None:
            if np.quantile(self._sample, 0.99) < BLACK:
                found.append((WARN, "The picture is black: check the lights, the lens cap and the exposure."))
            elif np.quantile(self._sample, 0.1) > WHITE:
                found.append((WARN, "The picture is washed out: lower the exposure or the lights."))
            elif self._repeats >= FROZEN_FRAMES and self._answered - self._changed > FROZEN_SECONDS:
                found.append((WARN, f"The picture has been frozen for {now - self._changed:.0f} s."))
        return found

    def figures(self, counts: dict[str, int]) -> dict[str, str]:
        """Call once a second: the rates are over the last few calls."""
        now = time.monotonic()
        self._history.append((now, counts))
        then, before = self._history[0]
        latencies = np.array([ms for when, ms in list(self._latencies) if now - when < 2 * RECENT_SECONDS])
        rates = {"input_rate": "received", "output_rate": "answered"}
        return {
            **{name: f"{(counts[key] - before[key]) / max(now - then, 1e-3):.1f}" for name, key in rates.items()},
            **{f"latency_ms_{rank}": str(ms) for rank, ms in percentiles(latencies).items()},
            **({"inference_ms": f"{np.median(list(self._work)):.1f}"} if self._work else {}),
            "last_frame_age": f"{self.silence:.2f}" if counts["received"] else "never",
            **{f"frames_{outcome}": str(count) for outcome, count in counts.items()},
        }
