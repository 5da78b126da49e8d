"""Where the vehicle was at each frame."""

from __future__ import annotations

from array import array

import numpy as np

from uw_perception.media.bags.reader import Bag
from uw_perception.media.messages import stamp_of

FIX = "sensor_msgs/msg/NavSatFix"
POSES = ("geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped", "nav_msgs/msg/Odometry")
MAX_GAP = 5 * 10**9  # between the two reports that a position is interpolated from
MAX_REACH = 10**9 // 2  # otherwise, from the nearest one


class Positions:
    def __init__(self, bag: Bag, topic: str) -> None:
        topic = bag.find(topic, (FIX, *POSES), "pose, odometry or NavSatFix")
        self._geographic = bag.types[topic] == FIX
        self.columns = ("latitude", "longitude", "altitude") if self._geographic else ("x", "y", "z")
        stamps, values = array("q"), array("d")
        for entry in bag.read(topic):
            message = place = entry.message()
            while hasattr(place, "pose"):
                place = place.pose
            if not self._geographic or (message.status.status >= 0 and np.isfinite(message.latitude)):
                stamps.append(stamp_of(message).nanoseconds)
                values.extend(getattr(getattr(place, "position", place), name) for name in self.columns)
        order = np.argsort(stamps, kind="stable")
        self._stamps, self._values = np.array(stamps)[order], np.reshape(values, (-1, 3))[order]

    def at(self, stamp: int) -> list[str]:
        """The three coordinates, or empty cells where the log has a hole."""
        after = int(np.searchsorted(self._stamps, stamp))
        near = slice(max(after - 1, 0), after + 1)
        offsets, values = self._stamps[near] - stamp, self._values[near]
        if len(offsets) == 2 and offsets[1] - offsets[0] <= MAX_GAP:
            step = values[1] - values[0]
            if self._geographic:
                step[1] = (step[1] + 180) % 360 - 180  # the short way, across the date line too
            place = values[0] + step * (-offsets[0] / (offsets[1] - offsets[0]))
            if self._geographic:
                place[1] = (place[1] + 180) % 360 - 180
        elif len(offsets) and np.abs(offsets).min() <= MAX_REACH:
            place = values[np.abs(offsets).argmin()]
        else:
            return [""] * 3
        return [f"{value:.{8 if self._geographic else 3}f}" if np.isfinite(value) else "" for value in place]
