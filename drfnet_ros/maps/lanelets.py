"""What a Lanelet2 map means to a pedestrian, whether it came as XML or as an archive."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from drfnet_ros.errors import DrfnetError
from drfnet_ros.scene.complex_plane import as_complex
from drfnet_ros.scene.semantic_map import SemanticMap, Shape

_WALKWAYS = {"walkway", "shared_walkway", "pedestrian_lane", "sidewalk", "stairs"}
_WALKWAYS |= {"road_shoulder"}  # people stand there, and step out from it into the road
_LANE_KINDS = {"bus_lane": "bus_lane", "bicycle_lane": "bike_lane", "bikelane": "bike_lane"}
_LINES = dict.fromkeys(("line_thin", "line_thick"), "lane_marking") | dict.fromkeys(
    ("wall", "fence", "guard_rail", "jersey_barrier"), "obstacle"
)
_CROSSING_LINES = {"zebra", "zebra_marking", "pedestrian_marking"}
_CROSSING_WIDTH_M, _LEAST_CROSSING_M = (1.0, 15.0), 2.0
_AREAS = dict.fromkeys(_WALKWAYS | {"traffic_island"}, "sidewalk") | {
    "building": "obstacle",
    "obstacle": "obstacle",
    "crosswalk": "crosswalk",
    "road": "road",
    "parking": "road",
    "parking_lot": "road",
    "intersection_area": "road",
}
_STOP_SIGNS, _YIELD_SIGNS = {"stop_sign", "de206", "usR1-1"}, {"yield_sign", "de205", "usR1-2"}


@dataclass(eq=False)
class Element:
    """A way, lanelet, area or regulatory element.

    Attributes:
        xy_m: A way's points (n, 2).
        members: By role, as in the XML: `left`, `right`, `outer`, `regulatory_element`, ...
    """

    id: int = 0
    tags: dict[str, str] = field(default_factory=dict)
    xy_m: np.ndarray = field(default_factory=lambda: np.zeros((0, 2)))
    members: dict[str, list["Element"]] = field(default_factory=dict)

    def role(self, name: str) -> list["Element"]:
        return self.members.get(name, [])


@dataclass
class LaneletMap:
    ways: list[Element]
    lanelets: list[Element]
    areas: list[Element]


def to_semantic_map(lanelets: LaneletMap) -> SemanticMap:
    shapes = [shape for lanelet in lanelets.lanelets for shape in _lanelet_shapes(lanelet)]
    ways = [way for way in lanelets.ways if len(way.xy_m) > 1]
    for way in ways:
        kind = way.tags.get("type", "")
        if kind in _LINES or kind in _AREAS:
            shapes.append(Shape((_LINES | _AREAS)[kind], (way.xy_m,), kind in _AREAS))
    for area in lanelets.areas:
        if (layer := _AREAS.get(area.tags.get("subtype", ""))) and (outer := _rings(area, "outer")):
            shapes.append(Shape(layer, (*outer, *_rings(area, "inner"))))
    markings = [way.xy_m for way in ways if way.tags.get("type") in _CROSSING_LINES]
    shapes += _marked_crosswalks(markings, [s for s in shapes if s.layer == "crosswalk"])
    if not shapes:
        raise DrfnetError("the Lanelet2 map has no lanelets or areas")
    return SemanticMap(shapes)


def between(left_m: np.ndarray, right_m: np.ndarray) -> np.ndarray:
    """The outline between two bounds, whichever way each one runs."""
    a, b, c, d = (bound_m[end].tolist() for bound_m in (left_m, right_m) for end in (0, -1))
    along, against = math.dist(a, c) + math.dist(b, d), math.dist(a, d) + math.dist(b, c)
    return np.concatenate([left_m, right_m[::-1] if along <= against else right_m])


def _lanelet_shapes(lanelet: Element) -> Iterator[Shape]:
    bounds = [way.xy_m for side in ("left", "right") for way in lanelet.role(side)[:1]]
    if len(bounds) < 2 or not all(map(len, bounds)):
        raise DrfnetError(f"lanelet {lanelet.id} lacks a left or a right bound")
    rings, subtype = (between(*bounds),), lanelet.tags.get("subtype", "road")
    rules = lanelet.role("regulatory_element")
    signal = next((str(r.id) for r in rules if r.tags.get("subtype") == "traffic_light"), "")
    if subtype == "crosswalk":
        yield Shape("crosswalk", rings, signal=signal)
    elif subtype in _WALKWAYS:
        yield Shape("sidewalk", rings)
    else:
        yield from (Shape(layer, rings) for layer in _lane_layers(lanelet, bool(signal)))
        if signal:
            yield Shape("signal_lane", rings, signal=signal)


def _lane_layers(lanelet: Element, signalled: bool) -> list[str]:
    rules, turn = lanelet.role("regulatory_element"), lanelet.tags.get("turn_direction")
    signs = {sign.tags.get("subtype") for rule in rules for sign in rule.role("refers")}
    stops = signs & _STOP_SIGNS or any(rule.tags.get("subtype") == "all_way_stop" for rule in rules)
    yields = signs & _YIELD_SIGNS or any(lanelet in rule.role("yield") for rule in rules)
    left = "protected_left_lane" if signalled and not yields else "unprotected_left_lane"
    layers = [
        "road",
        {"left": left, "right": "right_turn_lane"}.get(turn or "", "straight_lane"),
        _LANE_KINDS.get(lanelet.tags.get("subtype", "")),
        "intersection" if turn else None,
        "stop_lane" if stops else "yield_lane" if yields else None,
    ]
    return [layer for layer in layers if layer]


def _marked_crosswalks(lines: list[np.ndarray], crosswalks: list[Shape]) -> Iterator[Shape]:
    """Some maps draw a crosswalk only as its two long sides: two parallel lines, side by side.

    Autoware's maps use the same line type for the stripes of crosswalks that they already have.
    """
    lines = [line for line in lines if math.dist(line[0], line[-1]) >= _LEAST_CROSSING_M]
    if len(lines) < 2:
        return
    starts, ends = (as_complex(np.array([line[end] for line in lines])) for end in (0, -1))
    middles, lengths_m = (starts + ends) / 2, abs(ends - starts)
    headings = (ends - starts) / lengths_m

    def partner(one: int) -> int:
        offsets = (middles - middles[one]) / headings[one]  # along and across this line
        beside = (
            abs(offsets.real) < np.maximum(lengths_m, lengths_m[one]) / 2 + abs(offsets.imag) / 2
        )
        beside &= (abs((headings / headings[one]).imag) < 0.5) & (abs(offsets.imag) > 0.1)
        other = int(np.where(beside, abs(offsets), np.inf).argmin())
        least_m, most_m = _CROSSING_WIDTH_M
        return other if beside[other] and least_m <= abs(offsets[other].imag) <= most_m else one

    partners, known = [partner(one) for one in range(len(lines))], SemanticMap(crosswalks)
    for one, other in enumerate(partners):
        if one < other and partners[other] == one:
            outline_m = between(lines[one], lines[other])
            middle_m = outline_m.mean(axis=0)
            near = [s for s in known.within(middle_m, middle_m) if s.layer == "crosswalk"]
            if not any(_encloses(shape.rings[0], middle_m) for shape in near):
                yield Shape("crosswalk", (outline_m,))


def _encloses(ring_m: np.ndarray, point_m: np.ndarray) -> bool:
    """Whether a ring winds around a point."""
    rays = as_complex(ring_m - point_m)
    return bool(abs(np.angle(np.roll(rays, 1) * rays.conj()).sum()) > np.pi)


def _rings(area: Element, role: str) -> list[np.ndarray]:
    """Join ways end to end, in any order and direction."""
    pieces, rings = [way.xy_m for way in area.role(role) if len(way.xy_m)], []
    while pieces:
        ring = pieces.pop(0)
        while pieces and not np.array_equal(ring[0], ring[-1]):
            gaps_m = np.array([np.hypot(*(piece[[0, -1]] - ring[-1]).T) for piece in pieces])
            number, backwards = divmod(int(gaps_m.argmin()), 2)
            ring = np.concatenate([ring, pieces.pop(number)[:: -1 if backwards else 1]])
        rings.append(ring)
    return rings
