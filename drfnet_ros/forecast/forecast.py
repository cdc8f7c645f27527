"""A forecast: a distribution for each pedestrian, rasterised only when someone asks."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from drfnet_ros.errors import DrfnetError
from drfnet_ros.forecast.costmap import Costmap, robot_costmap
from drfnet_ros.forecast.fields import MAX_BODY_CELLS, Batch, Field, body_radius_m
from drfnet_ros.forecast.grid import Grid, Patches, Window
from drfnet_ros.forecast.kernels import rasterise
from drfnet_ros.forecast.mixtures import Mixtures, mixtures_of
from drfnet_ros.forecast.occupancy import OCCUPANCY_CUT, HostOccupancy, Occupancy
from drfnet_ros.forecast.paths import USUAL_PATHS, Paths, likeliest_paths
from drfnet_ros.forecast.risk import Risk
from drfnet_ros.forecast.sampling import sample_futures
from drfnet_ros.model.config import HORIZONS_S, STEPS
from drfnet_ros.scene.motion import Motion
from drfnet_ros.scene.recording import Robot
from drfnet_ros.scene.state import Snapshot

POSITION_CUT = 1e-7  # tails are cut where a cell's mass is well under the scores' floor
_EVERY_STEP = np.arange(STEPS)


class Forecast:
    """Where each pedestrian may be at each of `horizons_s` after `stamp_s`.

    Each pedestrian's distribution can be read in three forms, from the plainest to the cheapest:
    `position` is a dense grid, `patches` holds only the cells with mass, and `fields` gives the
    parameters that both are rasterised from. All three assume that the pedestrian exists.

    Attributes:
        ids: The pedestrians, those who are hidden included.
        xy_m: (n, 2) where they are now.
        existence: (n,) the chance, in (0, 1], that each is really there. It weights `occupancy`.
        hidden: (n,) True for those whom the tracker has stopped reporting.
        fallback: (n,) True for those who got a constant-velocity spread, not the network's.
        failure: Why the network failed, if it did; otherwise empty.
        openings_m: (k, 2) where people have shown that the map's walls are not there. The forecast
            ignores obstacles within `tiles.OPENING_RADIUS_M` of these points.
        snapshot: What the forecast was made from.
        threads: How many CPU threads rasterise it.
    """

    horizons_s = HORIZONS_S

    def __init__(
        self,
        snapshot: Snapshot,
        batches: Sequence[Batch],
        fallback: np.ndarray | None = None,
        failure: str = "",
        threads: int = 1,
    ) -> None:
        """Each batch is some pedestrians' indices in `ids`, and their distributions."""
        actors, rows = snapshot.actors, snapshot.pedestrians
        self.snapshot, self.failure, self.threads = snapshot, failure, threads
        self.stamp_s = actors.stamp_s
        self.ids = tuple(actors.ids[row] for row in rows.tolist())
        self.xy_m = actors.motion.xy_m[rows]
        self.existence, self.hidden = actors.existence[rows], actors.hidden[rows]
        self.fallback = np.zeros(len(rows), bool) if fallback is None else fallback
        self.openings_m = np.zeros((0, 2))
        self._batches = batches

    @cached_property
    def motion(self) -> Motion:
        """How the pedestrians have moved so far."""
        return self.snapshot.actors.motion[self.snapshot.pedestrians]

    @cached_property
    def radius_m(self) -> np.ndarray:
        """(n,) the radius of each pedestrian's body."""
        return body_radius_m(self.snapshot.actors.size_m[self.snapshot.pedestrians])

    @cached_property
    def fields(self) -> list[tuple[np.ndarray, Field]]:
        """Batches of pedestrians: their indices in `ids`, and their distributions' parameters."""
        return [(indices, field.on_host()) for indices, field in self._batches]

    @cached_property
    def mixtures(self) -> Mixtures:
        """Everyone as a few round Gaussians, refitted to allow for the map and its walls."""
        return mixtures_of(self)

    def by_network(self, source: object) -> "Forecast":
        """Itself, or an error if the network failed: a score must not be a fallback's."""
        if self.failure:
            raise DrfnetError(f"the network failed on {source}: {self.failure}")
        return self

    def index(self, pedestrian: str) -> int:
        """Where an id is in `ids`, and so in every (n,) attribute."""
        if (index := self._indices.get(str(pedestrian))) is None:
            raise DrfnetError(f"no pedestrian has the id {str(pedestrian)!r}: see Forecast.ids")
        return index

    def field_of(self, pedestrian: str) -> tuple[Field, int]:
        """The batch that holds one pedestrian's distribution, and their row in it."""
        if (found := self._rows.get(self.index(pedestrian))) is None:
            raise DrfnetError(f"{str(pedestrian)!r} was left out of this forecast by `only`")
        return found

    def position(self, pedestrian: str) -> Grid:
        """The mass of one pedestrian's position in each cell. Each horizon sums to 1."""
        return self.patches(pedestrian).dense()

    def patches(
        self, pedestrian: str, steps: np.ndarray = _EVERY_STEP, cut: float = POSITION_CUT
    ) -> Patches:
        """The same as `position`, for chosen steps, without tails whose mass is under `cut`."""
        steps = np.ascontiguousarray(steps, np.int64)
        return Patches(*rasterise.patches(*self.field_of(pedestrian), steps, cut))

    def occupancy(self, window: Window | None = None) -> Grid:
        """For each horizon, the chance that anyone's body covers each cell, wholly or in part.

        The default window holds everyone.
        """
        if window is None:
            boxes = [
                rasterise.boxes(*one, _EVERY_STEP, OCCUPANCY_CUT) for one in self._rows.values()
            ]
            everyone = np.concatenate(boxes) if boxes else np.array([0, 0, 1, 1])
            window = Window.covering(everyone, MAX_BODY_CELLS)
        return Grid(self.rasterise(window).values(), window.origin_xy_m)

    def sample(self, pedestrian: str, count: int, seed: int | None = None) -> np.ndarray:
        """Whole futures (count, horizons, 2), which scatter at each horizon as `position` does."""
        return sample_futures(self, pedestrian, count, seed)

    def paths(self, pedestrian: str, count: int = USUAL_PATHS) -> Paths:
        """The likeliest ways that one pedestrian may walk, with their weights."""
        return likeliest_paths(self, pedestrian, count)

    def risk(
        self,
        xy_m: ArrayLike,
        times_s: ArrayLike,
        radius_m: float = 0.3,
        *,
        footprint_m: ArrayLike | None = None,
        yaw_rad: ArrayLike | None = None,
    ) -> Risk:
        """The chance of touching anyone along trajectories: see `risk.collision_risk`."""
        return self.mixtures.risk(xy_m, times_s, radius_m, footprint_m=footprint_m, yaw_rad=yaw_rad)

    def costmap(self, robot: Robot, top_speed_mps: float = 1.2, delay_s: float = 0.0) -> Costmap:
        """Each cell's risk when the robot could be there: see `costmap.robot_costmap`."""
        return robot_costmap(self, robot, top_speed_mps, delay_s)

    def rasterise(self, window: Window, steps: Sequence[int] = range(STEPS)) -> Occupancy:
        """The occupancy at some steps only. It stays on the GPU if the network ran there."""
        existence = self.existence.astype(np.float32)
        if len(steps) and any(field.on_gpu for _, field in self._batches):
            from drfnet_ros.forecast.occupancy_cuda import DeviceOccupancy

            on_gpu = [(field, existence[indices]) for indices, field in self._batches]
            return DeviceOccupancy(on_gpu, steps, window, self.threads)
        fields = self.fields if len(steps) else []
        bodies = [(field, existence[indices]) for indices, field in fields]
        return HostOccupancy(bodies, steps, window, self.threads)

    def only(self, chosen: np.ndarray) -> "Forecast":
        """The same forecast, with distributions for only those whose entry (n,) is True."""
        batches = [
            (indices[chosen[indices]], field.rows(chosen[indices]))
            for indices, field in self._batches
            if chosen[indices].any()
        ]
        fewer = Forecast(self.snapshot, batches, self.fallback, self.failure, self.threads)
        fewer.openings_m = self.openings_m
        return fewer

    @cached_property
    def _indices(self) -> dict[str, int]:
        return {name: index for index, name in enumerate(self.ids)}

    @cached_property
    def _rows(self) -> dict[int, tuple[Field, int]]:
        return {
            index: (field, row)
            for indices, field in self.fields
            for row, index in enumerate(indices.tolist())
        }
