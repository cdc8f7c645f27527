"""The objects for Autoware's planner, from a forecast and the tracker's own messages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from drfnet_ros.forecast.forecast import Forecast
from drfnet_ros.forecast.planner_paths import PATH_TIMES_S, PlannerPaths, planner_paths
from drfnet_ros.messages import wire
from drfnet_ros.messages.predicted_objects import (
    Planned,
    as_tracked_object,
    merge,
    pack_planned,
    plan_objects,
)
from drfnet_ros.messages.predicted_wire import Predictions, join
from drfnet_ros.messages.report import Source
from drfnet_ros.scene.actors import Actors
from drfnet_ros.scene.state import ROBOT_ID

# A pedestrian stays in the list through a few dropped frames. Anyone who has been hidden for
# longer is left to the grids: Autoware would brake for them as if it could see them.
DROPOUT_S = 0.75


@dataclass(frozen=True)
class PlannerObjects:
    """One frame's pedestrians with their paths, ready to be merged with the stock predictor's."""

    actors: Actors
    sources: Sequence[Source]
    pedestrians: list[Planned]

    def message(self, header: wire.Message, stock: Predictions | None = None) -> bytes:
        """A serialised `PredictedObjects`.

        With the stock predictor's message for this frame, all of its objects are kept, and only
        pedestrians' paths are replaced. Without it, other objects go on at constant velocity.
        """
        if stock is not None:
            return join(header, merge(stock.objects, self.pedestrians))
        return join(header, [pack_planned(one) for one in self.pedestrians + self._others()])

    def _others(self) -> list[Planned]:
        actors, motion = self.actors, self.actors.motion
        rows = np.flatnonzero(~actors.is_pedestrian & ~actors.hidden).tolist()
        rows = [row for row in rows if actors.ids[row] != ROBOT_ID]
        # The track's own velocity is a mean over a second, and lags a vehicle that brakes or turns.
        unreported = np.isnan(motion.reported_mps)
        velocity_mps = np.where(unreported, motion.velocity_mps, motion.reported_mps)[rows]
        lines_m = motion.xy_m[rows, None] + PATH_TIMES_S[:, None] * velocity_mps[:, None]
        paths = [PlannerPaths(line_m[None], np.ones(1)) for line_m in lines_m]
        return _planned(actors, rows, self.sources, paths)


def planner_objects(forecast: Forecast, sources: Sequence[Source]) -> PlannerObjects:
    """`sources` are recent tracker messages, oldest first."""
    actors = forecast.snapshot.actors
    listed = np.flatnonzero(~forecast.hidden | (forecast.motion.unseen_s <= DROPOUT_S))
    rows, paths = forecast.snapshot.pedestrians[listed].tolist(), planner_paths(forecast, listed)
    return PlannerObjects(actors, sources, _planned(actors, rows, sources, paths))


def _planned(
    actors: Actors, rows: list[int], sources: Sequence[Source], paths: list[PlannerPaths]
) -> list[Planned]:
    found = [_as_reported(actors, row, sources) for row in rows]
    existence = np.where(actors.hidden, actors.existence, 1)[rows].tolist()
    return plan_objects(found, paths, existence)


def _as_reported(
    actors: Actors, row: int, sources: Sequence[Source]
) -> tuple[wire.Message, np.ndarray]:
    """A track as the `TrackedObject` that it was last seen as, and its transform to the map.

    For a tracker that does not speak Autoware's type, the object is made from the track.
    """
    at, name, z_m = int(actors.source_rows[row]), actors.ids[row], 0.0
    for report, to_map in reversed(sources):
        # Two trackers may share a stamp and a row, so the id decides.
        if (
            report.stamp_s <= actors.source_stamps_s[row]
            and at < len(report.ids)
            and report.ids[at] in (name, name.rpartition("#")[0])
        ):
            if getattr(report.message, "__msgtype__", "") == wire.AUTOWARE_OBJECTS:
                return report.message.objects[at], to_map
            z_m = float(np.nan_to_num(report.position_m[at]) @ to_map[2, :3] + to_map[2, 3])
            break
    return as_tracked_object(actors, row, z_m), np.eye(4)
