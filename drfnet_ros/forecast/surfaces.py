"""Where the road and the crosswalks are, cell by cell, around a pedestrian."""

import math
from collections.abc import Callable
from enum import IntEnum
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from drfnet_ros.features.paint import draw_layers
from drfnet_ros.features.tiles import PIXEL_M, TILE_M, TILE_PX
from drfnet_ros.jit import kernel
from drfnet_ros.model.config import CELL_M
from drfnet_ros.scene.complex_plane import as_complex
from drfnet_ros.scene.semantic_map import SemanticMap

_KEPT = 256


class Surface(IntEnum):
    OFF_ROAD = 0
    ROAD = 1
    CROSSWALK = 2


class Ground(NamedTuple):
    """A square of the map grid's cells, from cell (x, y) on, each with its `Surface`.

    Beyond the square, everything counts as off the road.
    """

    x: int
    y: int
    surface: np.ndarray

    def surface_at(self, xy_m: np.ndarray) -> np.ndarray:
        """The `Surface` values (...) at points (..., 2)."""
        points_m = np.ascontiguousarray(xy_m, float).reshape(-1, 2)
        return _look_up(self.surface, self.x, self.y, points_m).reshape(xy_m.shape[:-1])


@kernel
def _look_up(surface: np.ndarray, x0: int, y0: int, xy_m: np.ndarray) -> np.ndarray:
    values = np.zeros(len(xy_m), surface.dtype)
    for at in range(len(xy_m)):
        x, y = math.floor(xy_m[at, 0] / CELL_M) - x0, math.floor(xy_m[at, 1] / CELL_M) - y0
        if 0 <= x < len(surface) and 0 <= y < len(surface):
            values[at] = surface[y, x]
    return values


def ground_around(semantic_map: SemanticMap, xy_m: np.ndarray) -> Ground:
    """The ground for at least 40 m around a position. It is kept, for others who are nearby."""
    return _grounds(semantic_map)(math.floor(xy_m[0] / TILE_M), math.floor(xy_m[1] / TILE_M))


def surfaces_near(semantic_map: SemanticMap, centres_m: np.ndarray, xy_m: np.ndarray) -> np.ndarray:
    """The `Surface` values (n, ...) at points (n, ..., 2) within 40 m of their centres (n, 2)."""
    out = np.zeros(xy_m.shape[:-1], np.uint8)
    tiles = as_complex(np.floor(centres_m / TILE_M))
    for tile in set(tiles.tolist()):
        ground = _grounds(semantic_map)(int(tile.real), int(tile.imag))
        out[tiles == tile] = ground.surface_at(xy_m[tiles == tile])
    return out


@lru_cache(maxsize=2)
def _grounds(semantic_map: SemanticMap) -> Callable[[int, int], Ground]:
    return lru_cache(_KEPT)(partial(_rasterise, semantic_map))


def _rasterise(semantic_map: SemanticMap, tile_x: int, tile_y: int) -> Ground:
    """The 3 x 3 tiles around one, rasterised as finely as the network sees them."""
    corner_m, side = (np.array([tile_x, tile_y]) - 1) * TILE_M, 3 * TILE_PX
    masks = draw_layers(semantic_map, corner_m, side, side, PIXEL_M, ("road", "crosswalk"))
    stride = round(CELL_M / PIXEL_M)
    road, crosswalk = masks[:, ::stride, ::stride]
    x, y = (round(metres / CELL_M) for metres in corner_m.tolist())
    return Ground(x, y, np.maximum(road, 2 * crosswalk))
