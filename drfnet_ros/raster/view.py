"""What the network sees of a scene: the map and the other actors, on each pedestrian's grid."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from drfnet_ros.raster import frame
from drfnet_ros.raster.directions import (
    EDGE_FEATURES,
    FLOW_FEATURES,
    LEAD_FEATURES,
    edge_directions,
    flow_directions,
    lead_directions,
)
from drfnet_ros.raster.frame import NODES
from drfnet_ros.scene.actors import Actors
from drfnet_ros.scene.lights import Light
from drfnet_ros.scene.motion import LAGS_S, PRECEDENT_COLUMNS, Motion
from drfnet_ros.scene.objects import Kind
from drfnet_ros.scene.semantic_map import BASE_LAYERS, SemanticMap

PIXEL_M = 0.25
TILE_PX = 160
TILE_M = TILE_PX * PIXEL_M
DISTANCE_RANGE_M = 4.0
TILE_CHANNELS = len(BASE_LAYERS) + 2

MAP_CHANNELS = 2 * len(BASE_LAYERS) + 1
CHANNELS = MAP_CHANNELS + 8 + 3
CHANNEL_GROUPS = {
    **{layer: slice(at, 11, len(BASE_LAYERS)) for at, layer in enumerate(BASE_LAYERS)},
    "lights": slice(11, MAP_CHANNELS),
    "map": slice(0, MAP_CHANNELS),
    "traffic": slice(MAP_CHANNELS + 4, MAP_CHANNELS + 8),
    "actors": slice(MAP_CHANNELS, MAP_CHANNELS + 8),
}
DIRECTIONS = (len(BASE_LAYERS) - 1) * EDGE_FEATURES + 2 * FLOW_FEATURES + LEAD_FEATURES
NEIGHBOURS = 12
NEIGHBOUR_FEATURES = 12
ACTOR_COLUMNS = 11
_TRAIL_LAGS = np.searchsorted(LAGS_S, [2.0, 4.0])
_REACH_M = 35.0
_USUAL_SIZE_M = np.array([[0.6, 0.6], [0.6, 0.6], [1.8, 0.6], [4.5, 1.9]])  # by Kind
IS_PEDESTRIAN, VELOCITY, _TRAIL, _HALF_AXES = 0, slice(1, 3), slice(3, 7), slice(7, 11)


class Queries(NamedTuple):
    """The n pedestrians to forecast.

    Attributes:
        xy_m: (n, 2) float64 positions in the map's frame.
        to_local: (n, 2, 2) from the map's frame to each one's own.
        layout: (n, 3) from `frame.grid_layout`.
        track: (n, features) from `frame.track_features`.
        slots: (n, 9) the surrounding 3 x 3 tiles.
        in_tile_m: (n, 2) float64 positions from the corner of the middle one.
        light_start: (n,) where its map's lights begin in `World.lights`; -1 hides them.
        precedents: (n, PRECEDENTS, columns) from `precedent_vectors`.
    """

    xy_m: Tensor
    to_local: Tensor
    layout: Tensor
    track: Tensor
    slots: Tensor
    in_tile_m: Tensor
    light_start: Tensor
    precedents: Tensor


class World(NamedTuple):
    """What surrounds the pedestrians.

    Attributes:
        pool: The tiles that their slots refer to.
        actor_xy_m: (actors, 2) float64 positions.
        actors: From `actor_table`.
        lights: From `light_table`.
    """

    pool: Tensor
    actor_xy_m: Tensor
    actors: Tensor
    lights: Tensor


class View(NamedTuple):
    """The network's input: `raster` is (n, CHANNELS, y, x), `neighbours` (n, NEIGHBOURS, ...)."""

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


def make_queries(
    motion: Motion,
    yaw_rad: np.ndarray,
    to_local: np.ndarray,
    usual_roughness_m: np.ndarray,
    slots: np.ndarray,
    in_tile_m: np.ndarray,
    light_start: np.ndarray,
    precedents: np.ndarray,
) -> Queries:
    track = frame.track_features(motion, yaw_rad, to_local, usual_roughness_m)
    layout = frame.grid_layout(np.hypot(track[:, 0], track[:, 1]))
    arrays = (
        motion.xy_m,
        to_local.astype(np.float32),
        layout,
        track,
        slots,
        in_tile_m,
        light_start,
        precedents,
    )
    return Queries(*map(torch.from_numpy, arrays))


def precedent_vectors(
    rows: np.ndarray, end: np.ndarray | int, back: np.ndarray, xy_m: np.ndarray
) -> np.ndarray:
    """The `Precedents.rows` that lie `back` from an end, seen from each position; 0 for none."""
    vectors = np.zeros((*back.shape, PRECEDENT_COLUMNS), np.float32)
    if len(rows):
        chosen = rows.take(end - back, axis=0, mode="clip")
        chosen[..., :2] -= xy_m[:, None]
        np.copyto(vectors, chosen, where=back[..., None] > 0)
    return vectors


def actor_table(actors: Actors) -> np.ndarray:
    """How each actor appears to the others (n, ACTOR_COLUMNS), in the map's axes."""
    motion = actors.motion
    size_m = np.where(actors.size_m > 0, actors.size_m, _USUAL_SIZE_M[actors.kinds])
    yaw_rad = np.where(
        np.isnan(actors.yaw_rad), frame.heading_rad(motion, actors.yaw_rad), actors.yaw_rad
    )
    half_axes = frame.rotation_to_local(yaw_rad) * size_m[..., None] / 2
    return np.concatenate(
        [
            (actors.kinds == Kind.PEDESTRIAN)[:, None],
            motion.velocity_mps.clip(-40, 40),
            -motion.travelled_m[:, _TRAIL_LAGS].reshape(-1, 4),
            half_axes.reshape(-1, 4),
        ],
        axis=1,
        dtype=np.float32,
    )


def outlines_m(xy_m: np.ndarray, table: np.ndarray) -> np.ndarray:
    """The corners (n, 4, 2) of actors' boxes."""
    corners = np.array([(1, 1), (1, -1), (-1, -1), (-1, 1)])
    return xy_m[:, None] + corners @ table[:, _HALF_AXES].reshape(-1, 2, 2)


def light_table(semantic_map: SemanticMap, lights: Mapping[str, Light]) -> np.ndarray:
    """Each light's state, by the map's signal number."""
    table = np.zeros(len(semantic_map.signals) + 1, np.uint8)
    for name in lights.keys() & semantic_map.signals.keys():
        table[semantic_map.signals[name]] = lights[name]
    return table


def draw_view(queries: Queries, world: World, rows: Tensor) -> View:
    """Draw each pedestrian's view of the actors in `rows` (n, m), where -1 is nobody."""
    columns_m, rows_m = frame.node_positions(queries.layout)
    x_m, y_m = columns_m[:, None].expand(-1, NODES, -1), rows_m[..., None].expand(-1, -1, NODES)
    range_m = torch.sqrt(x_m * x_m + y_m * y_m)
    near_m, near = _nearest(queries, world, rows)
    raster = torch.cat(
        [
            *_map_channels(queries, world, x_m, y_m, range_m),
            _actor_channels(queries.layout, near_m, near),
            torch.stack([x_m, y_m.abs(), range_m], dim=1) / 10,
        ],
        dim=1,
    )
    neighbours = _neighbour_features(queries.track[:, None, :2], near_m[:, 0], near[:, 0])
    distances_m = raster[:, : len(BASE_LAYERS) - 1] * (2 * DISTANCE_RANGE_M)
    # A pedestrian's box says little, and a parked car has no velocity.
    ways = torch.stack([near[:, 0, :, VELOCITY], near[:, 1, :, _HALF_AXES][..., :2]], dim=1)
    directions = [
        edge_directions(distances_m, columns_m, rows_m, queries.track[:, 0]),
        flow_directions(near_m, ways),
        lead_directions(queries.precedents, queries.to_local, queries.track[:, 0]),
    ]
    return View(raster, queries.track, neighbours, torch.cat(directions, dim=1))


def _rows(table: Tensor, index: Tensor) -> Tensor:
    """table[index], in the form that is quickest both eagerly and exported."""
    return table.index_select(0, index.flatten()).view(*index.shape, *table.shape[1:])


def _map_channels(
    queries: Queries, world: World, x_m: Tensor, y_m: Tensor, range_m: Tensor
) -> list[Tensor]:
    # Whole pixels and their fraction part ways in float64, so the map's origin changes nothing.
    start_px = queries.in_tile_m / PIXEL_M
    whole_px = start_px.floor()
    fraction_px, whole_px = (start_px - whole_px).float(), whole_px.float() + TILE_PX
    (a, b), (c, d) = queries.to_local.permute(1, 2, 0)
    determinant = (a * d - b * c)[:, None, None]
    to_px = torch.stack([d, -b, -c, a], dim=1).view(-1, 2, 2) / (determinant * PIXEL_M)
    at_px = to_px[..., :1, None] * x_m[:, None, :1] + fraction_px[..., None, None]
    at_px = (at_px + to_px[..., 1:, None] * y_m[:, None, :, :1]).flatten(2).floor()
    at_px = (at_px + whole_px[..., None]).clamp(0, 3 * TILE_PX - 1)
    tile = ((at_px + 0.5) / TILE_PX).floor()
    pixel = at_px - tile * TILE_PX
    slots = queries.slots.gather(1, (tile[:, 0] + 3 * tile[:, 1]).long())
    # The block reaches further on some sides than others; a fixed range looks the same anywhere.
    slots = slots * (range_m < TILE_M * determinant.abs().sqrt()).flatten(1)
    index = (pixel[:, 0] + TILE_PX * pixel[:, 1]).long() + slots * TILE_PX**2
    texels = _rows(world.pool.flatten(0, 2), index.view(-1, NODES, NODES))
    texels = texels.permute(0, 3, 1, 2).contiguous().float()
    levels = texels[:, :-2] / 255
    inside = (levels[:, :-1] * (2 * DISTANCE_RANGE_M) + (0.5 - DISTANCE_RANGE_M)).clamp(0, 1)
    signal = (texels[:, -2:-1] + 256 * texels[:, -1:]).long()
    start = queries.light_start[:, None, None, None]
    light = _rows(world.lights, (signal + start) * (start >= 0)).float()
    return [levels, inside, *((light == shown.value).float() for shown in (Light.RED, Light.GREEN))]


def _nearest(queries: Queries, world: World, rows: Tensor) -> tuple[Tensor, Tensor]:
    """Positions and table rows (n, 2, NEIGHBOURS, ...) of the nearest pedestrians and of others.

    Both are in the local frame. Column 0 of a row becomes 1 if there is such an actor, else 0.
    """
    rows = torch.cat([rows, rows.new_full((rows.shape[0], NEIGHBOURS), -1)], dim=1)
    absent, rows = rows < 0, rows.clamp(min=0)
    offset_m = (_rows(world.actor_xy_m, rows) - queries.xy_m[:, None]).float()
    range_m2 = (offset_m[..., 0].square() + offset_m[..., 1].square()).masked_fill_(absent, 1e9)
    is_pedestrian = _rows(world.actors[:, IS_PEDESTRIAN].float(), rows)
    by_kind = range_m2[:, None] + 1e9 * torch.stack([1 - is_pedestrian, is_pedestrian], dim=1)
    nearest_m2, picks = (part.flatten(1) for part in by_kind.topk(NEIGHBOURS, largest=False))
    present = (nearest_m2 < _REACH_M**2).float()[..., None]
    vectors = torch.cat(
        [
            offset_m.gather(1, picks[..., None].expand(-1, -1, 2)),
            _rows(world.actors, rows.gather(1, picks))[..., 1:].float(),
        ],
        dim=-1,
    )
    local = (vectors.view(rows.shape[0], -1, 2) @ queries.to_local.transpose(1, 2)).view_as(vectors)
    local, present = (part.unflatten(1, (2, -1)) for part in (local * present, present))
    return local[..., :2], torch.cat([present, local[..., 2:]], dim=-1)


@cache
@torch.inference_mode(False)
def _marks(device: torch.device) -> tuple[Tensor, ...]:
    """The points that an actor is drawn with, for pedestrians and then for traffic.

    A point is a mix of the actor's position, trail (2 s and 4 s ago) and half axes. A mark adds
    one of its values (presence, velocity along x, along y), with a weight, to a channel there.
    """
    trail = [(1, two_s, four_s, 0, 0) for two_s, four_s in ((1, 0), (0, 1), (0.5, 0), (-0.5, 1))]
    box = [(1, 0, 0, along, side) for side in (0.6, -0.6) for along in (-0.8, -0.4, 0, 0.4, 0.8)]
    bodies: list[tuple[list[Any], float]] = [([(1, 0, 0, 0, 0)], 1.0), (box, 0.5)]
    points: list[np.ndarray] = []
    marks = []
    for kind, (body, weight) in enumerate(bodies):
        for number, mix in enumerate(body + trail):
            drawn = [(v, v, weight) for v in range(3)] if number < len(body) else [(0, 3, 0.5)]
            marks += [(len(points), 3 * kind + v, 4 * kind + channel, w) for v, channel, w in drawn]
            points.append(np.kron(np.eye(2)[kind], mix))
    point, value, channel, weights = np.transpose(marks)
    arrays = np.array(points), np.eye(6)[value.astype(int)] * weights[:, None], [1.5, 6.0]
    floats = [torch.tensor(array, dtype=torch.float32, device=device) for array in arrays]
    return *floats, *(torch.tensor(array, device=device).long() for array in (point, channel))


def _actor_channels(layout: Tensor, xy_m: Tensor, actors: Tensor) -> Tensor:
    """For pedestrians and for traffic: presence, velocity along x and y, and the recent trail."""
    mixes, pick_values, usual_mps, point, channel = _marks(layout.device)
    count = layout.shape[0]
    # As (n, axis, kind x vector, actor) and (n, kind x value, actor).
    vectors = torch.cat([xy_m, actors[..., _TRAIL.start :]], dim=-1).unflatten(-1, (5, 2))
    points_m = mixes @ vectors.permute(0, 4, 1, 3, 2).reshape(count, 2, 10, NEIGHBOURS)
    motion = torch.tanh(actors[..., VELOCITY] / usual_mps[:, None, None])
    values = torch.cat([actors[..., :1], motion], dim=-1).transpose(2, 3).flatten(1, 2)

    # Each point is shared among the four nodes around it.
    at = frame.node_coordinates(layout, points_m.flatten(2))
    below = at.floor()
    nodes = torch.stack([below, below + 1], dim=2)
    on_grid = nodes.clamp(0, NODES - 1)
    columns, rows = (
        (1 - (at[:, :, None] - nodes).abs()) * (1 - (nodes - on_grid).abs()).relu()
    ).unbind(1)
    index = (on_grid[:, 1, :, None] * NODES + on_grid[:, 0, None]).view(count, 4, -1, NEIGHBOURS)
    shares = (rows[:, :, None] * columns[:, None]).view_as(index).index_select(2, point)
    index = index.index_select(2, point).long() + NODES**2 * channel[:, None]
    shares = shares * (pick_values @ values)[:, None]
    planes = shares.new_zeros(count, 8 * NODES**2).scatter_add_(
        1, index.flatten(1), shares.flatten(1)
    )
    return planes.view(count, 8, NODES, NODES).clamp_(-2, 2)


def _neighbour_features(velocity_mps: Tensor, people_m: Tensor, people: Tensor) -> Tensor:
    """Nearby pedestrians as numbers, which show a companion far more exactly than pixels do."""
    relative_mps = people[..., VELOCITY] - velocity_mps
    features = [
        torch.ones_like(people[..., :1]),
        torch.asinh(people_m),
        torch.log(people_m.norm(dim=-1, keepdim=True) + 0.3),
        torch.asinh(relative_mps / 0.1) / 2,
        torch.log(relative_mps.norm(dim=-1, keepdim=True) + 0.05),
        people[..., VELOCITY].norm(dim=-1, keepdim=True).clamp(max=5),
        torch.asinh(people[..., _TRAIL]) / 2,
    ]
    return torch.cat(features, dim=-1) * people[..., :1]
