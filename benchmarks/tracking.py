"""Identity switches on the drawn dive, beside the ByteTrack of the ``trackers`` package.

Both get the true boxes with the same jitter, misses and weak scores, so that only the tracking differs.
"""

from __future__ import annotations

import numpy as np
import supervision
import trackers

from uw_perception.datasets.dive import Dive
from uw_perception.inference.detections import Detections
from uw_perception.inference.tracking import Tracker

THRESHOLD = 0.4


def main() -> None:
    for step in (1, 2, 3):
        switches, unnamed, total = {"ours": 0, "trackers": 0}, {"ours": 0, "trackers": 0}, 0
        for seed in range(3):
            dive, rng = Dive(count=210, size=(640, 360), seed=seed), np.random.default_rng(seed)
            ours = Tracker()
            theirs = trackers.ByteTrackTracker(
                frame_rate=dive.rate / step, track_activation_threshold=THRESHOLD, high_conf_det_threshold=THRESHOLD
            )
            last: dict[tuple[str, int], tuple[int, int]] = {}
            for index in range(0, 210, step):
                image, truth = dive.frame(index)
                seen = rng.random(len(truth.boxes)) > 0.1
                boxes = truth.boxes[seen] + rng.normal(0, 1.5, (seen.sum(), 4))
                found, animals = (
                    Detections(boxes, rng.uniform(0.25, 0.9, len(boxes)), truth.labels[seen]),
                    truth.animals[seen],
                )
                shown = animals[found.scores > THRESHOLD]
                ids = ours.update(found, THRESHOLD, round(index / dive.rate * 1e9), image, dive.size)
                other = theirs.update(
                    supervision.Detections(boxes, None, found.scores, found.labels, data={"animal": animals})
                )
                named = dict(zip(other.data.get("animal", []), other.tracker_id, strict=True))
                total += len(shown)
                for name, own in (("ours", ids), ("trackers", [named.get(animal, -1) for animal in shown])):
                    for animal, track in zip(shown, own, strict=True):
                        if track < 0:
                            unnamed[name] += 1
                            continue
                        before, when = last.get((name, animal), (track, index))
                        switches[name] += before != track and index - when < dive.rate  # else it had left the view
                        last[name, animal] = track, index
        print(f"{15 / step:g} Hz, {total} detections: switches {switches}, without an id {unnamed}")


if __name__ == "__main__":
    main()
