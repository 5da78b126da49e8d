import numpy as np

from uw_perception.inference.detections import Detections
from uw_perception.inference.tracking import Tracker

BLANK = np.zeros((72, 128, 3), np.uint8)


def follow(tracker, seconds, *rows):
    """Rows of (x, score, label): 40-pixel boxes."""
    x, scores, labels = np.array(rows, float).reshape(-1, 3).T
    boxes = np.column_stack([x, 0 * x, x + 40, 0 * x + 40])
    return tracker.update(
        Detections(boxes, scores, labels.astype(int)), 0.4, round(seconds * 1e9), BLANK, (640, 360)
    ).tolist()


def test_ids_hold_while_the_camera_swings(dive):
    rng, tracker, ids = np.random.default_rng(0), Tracker(), {}
    for index in range(0, 90, 3):  # at 5 Hz an animal moves by more than its size
        image, truth = dive.frame(index)
        seen = rng.random(len(truth.boxes)) > 0.1
        boxes = truth.boxes[seen] + rng.normal(0, 1.5, (seen.sum(), 4))
        found = Detections(boxes, np.full(len(boxes), 0.8), truth.labels[seen])
        tracks = tracker.update(found, 0.4, round(index / 15 * 1e9), image, dive.size)
        assert len(set(tracks)) == len(found)
        for animal, track in zip(truth.animals[seen], tracks, strict=True):
            ids.setdefault(animal, set()).add(track)
    assert len(ids) > 15 and sum(len(own) - 1 for own in ids.values()) <= 1


def test_a_weak_detection_carries_a_track_but_starts_none():
    tracker = Tracker()
    assert follow(tracker, 0, (0, 0.9, 0), (300, 0.2, 0)) == [1]
    for step in range(1, 40):
        assert follow(tracker, step / 10, (5 * step, 0.2, 0)) == []
    assert follow(tracker, 4, (200, 0.9, 0), (300, 0.9, 0)) == [1, 2]


def test_a_track_coasts_by_the_stamps_through_a_gap():
    tracker = Tracker()
    for step in range(10):
        follow(tracker, step / 10, (15 * step, 0.9, 0))
    assert follow(tracker, 1.9, (285, 0.9, 0), (135, 0.9, 0)) == [1, 2]


def test_stamps_that_go_back_restart_the_tracks_and_zero_stamps_do_not():
    tracker = Tracker()
    assert [follow(tracker, seconds, (0, 0.9, 0)) for seconds in (5, 5, 6, 0, 0, 60)] == [[1], [1], [1], [2], [2], [3]]


def test_a_track_keeps_its_class():
    tracker = Tracker()
    assert follow(tracker, 0, (0, 0.9, 0)) + follow(tracker, 0.1, (0, 0.9, 1), (2, 0.8, 0)) == [1, 2, 1]
