"""What the ground is, cell by cell, around a pedestrian."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from drfnet_ros.forecast.grid import cell_of
from drfnet_ros.forecast.walls import surroundings
from drfnet_ros.raster.tiles import Tiles
from drfnet_ros.raster.view import TILE_CHANNELS, TILE_PX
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
        cell = cell_of(xy_m) - (self.x, self.y)
        inside = ((cell >= 0) & (cell < len(plane))).all(axis=-1)
        return plane[cell[..., 1] * inside, cell[..., 0] * inside] * inside


class Surfaces:
    """Reads `Ground` from tiles of its own."""

    def __init__(self) -> None:
        self._tiles = Tiles()

    def around(self, semantic_map: SemanticMap, xy_m: np.ndarray) -> Ground:
        slots, cell = self._tiles.slots_around(semantic_map, xy_m[None])[0], cell_of(xy_m)
        x, y = (2 * (cell % _HALF)).tolist()
        texels = surroundings(self._tiles.host, slots, x, y, 2 * _HALF, 2)
        layers = texels.view(np.uint8).reshape(2 * _HALF, 2 * _HALF, TILE_CHANNELS)
        road, crosswalk, obstacle = (
            layers[..., BASE_LAYERS.index(name)] > 127 for name in ("road", "crosswalk", "obstacle")
        )
        surface = np.maximum(road.view(np.uint8), crosswalk.view(np.uint8) << 1)
        return Ground(*(cell - _HALF).tolist(), surface, obstacle)
