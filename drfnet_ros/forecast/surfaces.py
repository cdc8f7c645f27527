"""What the ground is, cell by cell, around a pedestrian."""

import math
from enum import IntEnum
from typing import NamedTuple

import numba
import numpy as np

from drfnet_ros.forecast.grid import cell_of
from drfnet_ros.forecast.walls import surroundings
from drfnet_ros.model.config import CELL_M
from drfnet_ros.raster.tiles import Tiles
from drfnet_ros.raster.view import TILE_PX
from drfnet_ros.scene.semantic_map import BASE_LAYERS, SemanticMap

_HALF = TILE_PX // 2  # cells: a tile's width on each side


class Surface(IntEnum):
    OFF_ROAD = 0
    ROAD = 1
    CROSSWALK = 2


class Ground(NamedTuple):
    """A square of lattice cells from cell (x, y) on. Beyond it, everything is off the road."""

    x: int
    y: int
    surface: np.ndarray
    obstacle: np.ndarray

    def surface_at(self, xy_m: np.ndarray) -> np.ndarray:
        return self._at(self.surface, xy_m)

    def obstacle_at(self, xy_m: np.ndarray) -> np.ndarray:
        return self._at(self.obstacle, xy_m)

    def _at(self, plane: np.ndarray, xy_m: np.ndarray) -> np.ndarray:
        values = _look_up(plane, self.x, self.y, np.ascontiguousarray(xy_m).reshape(-1, 2))
        return values.reshape(xy_m.shape[:-1])


@numba.njit(cache=True, nogil=True)
def _look_up(plane: np.ndarray, x0: int, y0: int, xy_m: np.ndarray) -> np.ndarray:
    values = np.zeros(len(xy_m), plane.dtype)
    for at in range(len(xy_m)):
        x, y = math.floor(xy_m[at, 0] / CELL_M) - x0, math.floor(xy_m[at, 1] / CELL_M) - y0
        if 0 <= x < len(plane) and 0 <= y < len(plane):
            values[at] = plane[y, x]
    return values


class Surfaces:
    """Reads `Ground` from tiles of its own."""

    def __init__(self) -> None:
        self._tiles = Tiles()

    def around(self, semantic_map: SemanticMap, xy_m: np.ndarray) -> Ground:
        slots, cell = self._tiles.slots_around(semantic_map, xy_m[None])[0], cell_of(xy_m)
        x, y = (2 * (cell % _HALF)).tolist()
        texels = surroundings(self._tiles.host, slots, x, y, 2 * _HALF, 2)
        road, crosswalk, obstacle = (
            # A layer's top bit is set inside it.
            (texels & 1 << 8 * BASE_LAYERS.index(name) + 7).astype(bool)
            for name in ("road", "crosswalk", "obstacle")
        )
        surface = np.maximum(road.view(np.uint8), crosswalk.view(np.uint8) * np.uint8(2))
        return Ground(int(cell[0]) - _HALF, int(cell[1]) - _HALF, surface, obstacle)
