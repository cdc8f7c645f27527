"""What the network sees of a scene: the map and the other actors, on each pedestrian's grid.

For a small crowd the time goes into the number of tensor operations, not their size. So this code
and what it calls handle several quantities in each operation: they keep axes of size 1 for
broadcasting, and select or combine rows by multiplying with constant matrices.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from drfnet_ros.features.constant import Constant
from drfnet_ros.features.directions import (
    EDGE_FEATURES,
    FLOW_FEATURES,
    edge_directions,
    flow_directions,
)
from drfnet_ros.features.earlier_walkers import LEAD_CHANNELS, LEAD_FEATURES, leads
from drfnet_ros.features.layout import NODES
from drfnet_ros.features.neighbours import (
    ACTOR_CHANNELS,
    actor_channels,
    nearby,
    neighbour_features,
)
from drfnet_ros.features.nodes import NODE_XY_M, squares
from drfnet_ros.features.queries import Queries
from drfnet_ros.features.tile_format import (
    DISTANCE_RANGE_M,
    PIXEL_M,
    TILE_CHANNELS,
    TILE_M,
    TILE_PX,
)
from drfnet_ros.scene.lights import Light
from drfnet_ros.scene.semantic_map import BASE_LAYERS

MAP_CHANNELS = 2 * len(BASE_LAYERS) + 1
CHANNELS = MAP_CHANNELS + ACTOR_CHANNELS + LEAD_CHANNELS + 3
CHANNEL_GROUPS = {
    **{layer: slice(at, 11, len(BASE_LAYERS)) for at, layer in enumerate(BASE_LAYERS)},
    "lights": slice(11, MAP_CHANNELS),
    "map": slice(0, MAP_CHANNELS),
    "traffic": slice(MAP_CHANNELS + 4, MAP_CHANNELS + ACTOR_CHANNELS),
    "actors": slice(MAP_CHANNELS, MAP_CHANNELS + ACTOR_CHANNELS + LEAD_CHANNELS),
}
DIRECTIONS = (len(BASE_LAYERS) - 1) * EDGE_FEATURES + 2 * FLOW_FEATURES + LEAD_FEATURES

_NODE_XY_M = Constant(NODE_XY_M.reshape(3, -1))
_ADJUGATE = Constant(np.eye(4)[:, [3, 1, 2, 0]] * (1, -1, -1, 1))
_TILE_NUMBER, _PIXEL_NUMBER = Constant([[1, 3]]), Constant([[1, TILE_PX]])
_CORNERS = Constant([TILE_PX * (x + TILE_PX * y) for y in range(3) for x in range(3)], torch.int64)
_TILE_CHANNELS = Constant(np.arange(TILE_CHANNELS)[:, None], torch.int64)
_SIGNAL_BYTES = Constant([[1, 256]])
_SHOWN_LIGHTS = Constant([[Light.RED], [Light.GREEN]], torch.int32)


class World(NamedTuple):
    """What surrounds the pedestrians.

    Attributes:
        pool: (tiles, TILE_PX, TILE_PX, TILE_CHANNELS) uint8, which `Queries.slots` index.
        actor_xy_m: (actors, 2) float64 positions.
        actors: (actors, ACTOR_COLUMNS) from `actor_table`.
        lights: From `light_table`.
    """

    pool: Tensor
    actor_xy_m: Tensor
    actors: Tensor
    lights: Tensor


class View(NamedTuple):
    """The network's input for n pedestrians.

    Attributes:
        raster: (n, CHANNELS, NODES, NODES) the map, lights and actors at each node of their grid.
        track: (n, TRACK_FEATURES) as in `Queries`.
        neighbours: (n, NEIGHBOURS, NEIGHBOUR_FEATURES) the nearest pedestrians.
        directions: (n, DIRECTIONS) which way edges, traffic and earlier walkers run.
    """

    raster: Tensor
    track: Tensor
    neighbours: Tensor
    directions: Tensor

    @classmethod
    def of_raster(cls, raster: Tensor) -> "View":
        """For the paper's backbone, which reads nothing else."""
        return cls(raster, *[raster.new_zeros(0)] * 3)

    def keeping(self, channels: Tensor) -> "View":
        """The view as it would be without the channels whose entry (n, CHANNELS) is 0."""
        people, traffic = (channels[:, at, None] for at in (MAP_CHANNELS, MAP_CHANNELS + 4))
        shown = [
            channels[:, : len(BASE_LAYERS) - 1, None].expand(-1, -1, EDGE_FEATURES).flatten(1),
            people.expand(-1, FLOW_FEATURES),
            traffic.expand(-1, FLOW_FEATURES),
            people.expand(-1, LEAD_FEATURES),
        ]
        return View(
            self.raster * channels[..., None, None],
            self.track,
            self.neighbours * people[..., None],
            self.directions * torch.cat(shown, dim=1),
        )


def draw_view(
    queries: Queries, world: World, rows: Tensor, own: Tensor, errors: Tensor | None = None
) -> View:
    """Each pedestrian's view of the actors in `rows` (n or 1, m), except their `own` row (n,).

    Training adds a simulated tracker's `errors` to those actors: see `Nearby.perturbed`.
    """
    layout, to_local, speed_mps = queries.layout, queries.to_local, queries.track[:, :1]
    xy_m = (layout @ _NODE_XY_M.beside(layout)).view(-1, 2, NODES * NODES)
    range_m, (x_m, y_m) = squares(xy_m).sqrt(), xy_m.split(1, dim=1)
    distances, mapped, signal = _sample_tiles(queries, world.pool, xy_m, range_m)
    distances_m = distances * (2 * DISTANCE_RANGE_M)
    near = nearby(queries.xy_m, to_local, own, rows, world.actor_xy_m, world.actors)
    near = near if errors is None else near.perturbed(errors)
    earlier = leads(queries.memory, to_local, speed_mps, layout)
    channels = [
        distances,
        mapped,
        (distances_m + (0.5 - DISTANCE_RANGE_M)).clamp_(0, 1),
        _lights(world.lights, queries.light_start.view(-1, 1, 1), signal),
        actor_channels(layout, near),
        earlier.channels,
        torch.cat([x_m, y_m.abs(), range_m], dim=1) / 10,
    ]
    directions = [
        edge_directions(distances_m, layout, speed_mps),
        flow_directions(*near.ways()),
        earlier.directions,
    ]
    return View(
        torch.cat(channels, dim=1).view(-1, CHANNELS, NODES, NODES),
        queries.track,
        neighbour_features(queries.track[:, :2], near),
        torch.cat(directions, dim=1),
    )


def _sample_tiles(
    queries: Queries, pool: Tensor, xy_m: Tensor, range_m: Tensor
) -> tuple[Tensor, ...]:
    """At each node: the layers' distances from 0 to 1, whether it is mapped, and its signal."""
    # Split off the whole pixels in float64, so that rounding is the same anywhere on a map.
    start_px = queries.in_tile_m[..., None] / PIXEL_M
    whole_px = start_px.floor()
    fraction_px, whole_px = (start_px - whole_px).float(), whole_px.float() + TILE_PX
    adjugate = (queries.to_local.flatten(1) @ _ADJUGATE.beside(pool)).view(-1, 2, 2)
    determinant = (queries.to_local @ adjugate)[:, :1, :1]
    at_px = (adjugate / (determinant * PIXEL_M) @ xy_m + fraction_px).floor_()
    at_px = (at_px + whole_px).clamp_(0, 3 * TILE_PX - 1)
    tile = _TILE_NUMBER.beside(pool) @ (at_px / TILE_PX + 0.5 / TILE_PX).floor_()
    starts = (queries.slots * TILE_PX**2 - _CORNERS.beside(pool))[:, None]
    index = starts.gather(2, tile.long()) + (_PIXEL_NUMBER.beside(pool) @ at_px).long()
    # The 3 x 3 tiles reach further on some sides. A fixed range makes the view the same anywhere.
    index = index * (TILE_CHANNELS * (range_m < TILE_M * determinant.abs().sqrt()))
    texels = pool.flatten().gather(0, (index + _TILE_CHANNELS.beside(pool)).flatten())
    distances, mapped, signal = (
        texels.view(-1, TILE_CHANNELS, NODES * NODES).float().split([len(BASE_LAYERS) - 1, 1, 2], 1)
    )
    return distances / 255, mapped / 255, (_SIGNAL_BYTES.beside(pool) @ signal).long()


def _lights(table: Tensor, start: Tensor, signal: Tensor) -> Tensor:
    light = table.gather(0, ((signal + start) * (start >= 0)).flatten()).view(-1, 1, NODES * NODES)
    return (light.int() == _SHOWN_LIGHTS.beside(table)).float()
