"""A crowd of any size, walking on a map."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drfnet_ros.features.paint import draw_layers
from drfnet_ros.features.tile_format import PIXEL_M
from drfnet_ros.messages import wire
from drfnet_ros.messages.objects import AUTOWARE_KINDS
from drfnet_ros.messages.wire import Message, make
from drfnet_ros.recordings.bag_storage import Record, Topic
from drfnet_ros.recordings.bag_writer import TRACKS_TOPIC
from drfnet_ros.runtime.synchroniser import SMALL_ROBOT_M
from drfnet_ros.scene.complex_plane import as_complex, as_xy
from drfnet_ros.scene.objects import Kind, Objects
from drfnet_ros.scene.recording import Frame, Recording, Robot
from drfnet_ros.scene.semantic_map import SemanticMap

RATE_HZ = 10
WARM_UP_FRAMES = 300  # long enough for a crowd to fill the trajectory memory
_SIDE_M, _LOOP_TRIES = 80.0, 200


@dataclass(frozen=True)
class Load:
    pedestrians: int
    vehicles: int = 0
    robot: bool = False

    def __str__(self) -> str:
        return f"{self.pedestrians}+{self.vehicles}" if self.vehicles else str(self.pedestrians)

    def recording(self, semantic_map: SemanticMap, frames: int, start_s: float = 0.0) -> Recording:
        """Everyone goes round a loop of their own within 80 m square, so the load stays level."""
        rng, count = np.random.default_rng(0), self.pedestrians + self.vehicles
        walks, centre_m = np.arange(count) < self.pedestrians, semantic_map.centre_m
        corner_m, side = centre_m - _SIDE_M / 2, round(_SIDE_M / PIXEL_M)
        walls = draw_layers(semantic_map, corner_m, side, side, PIXEL_M, ["obstacle"])[0]
        loops_m = [_loop(rng, walls) + as_complex(corner_m) for _ in range(count)]
        speed_mps = rng.uniform(1.0, 1.6, (count, 1)) * np.where(walks, 1, 4)[:, None]
        ways_m = rng.uniform(0, 100, (count, 1)) + speed_mps * np.arange(frames) / RATE_HZ
        tracks_m = np.array([_along(*pair) for pair in zip(loops_m, ways_m, strict=True)])
        ids = [f"{number:032x}" for number in range(count)]  # as Autoware's are read
        kinds = np.where(walks, Kind.PEDESTRIAN, Kind.VEHICLE)
        # The robot stands where the first pedestrian's loop begins, which is clear of the walls.
        robot_m, footprint_m = loops_m[0][:1].view(float), np.reshape(SMALL_ROBOT_M, (-1, 2))
        robot = Robot(robot_m, 0.0, footprint_m) if self.robot else None

        def stream() -> Iterator[Frame]:
            for number, at_m in enumerate(tracks_m.T):
                objects = Objects(start_s + number / RATE_HZ, ids, kinds, as_xy(at_m))
                yield Frame(objects, semantic_map, robot=robot)

        return Recording(str(self), stream)


def _loop(rng: np.random.Generator, walls: np.ndarray) -> np.ndarray:
    """An ellipse as points x + iy from the square's corner. If it can, it meets no wall."""
    angle_rad = np.linspace(0, 2 * np.pi, 600)
    for attempt in range(_LOOP_TRIES):
        long_m = rng.uniform(10, 15) * (1 - 0.9 * attempt / _LOOP_TRIES)
        short_m = long_m * rng.uniform(0.1, 1) * rng.choice([-1, 1])
        shape_m = long_m * np.cos(angle_rad) + 1j * short_m * np.sin(angle_rad)
        middle_m = as_complex(rng.uniform(15, _SIDE_M - 15, 2))
        loop_m = middle_m + shape_m * np.exp(1j * rng.uniform(0, np.pi))
        if not walls[
            (loop_m.imag / PIXEL_M).astype(int), (loop_m.real / PIXEL_M).astype(int)
        ].any():
            break
    return loop_m


def _along(loop_m: np.ndarray, way_m: np.ndarray) -> np.ndarray:
    lengths_m = np.append(0, np.abs(np.diff(loop_m)).cumsum())
    return np.interp(way_m % lengths_m[-1], lengths_m, loop_m)


def detections_record(objects: Objects, stamp_ns: int) -> Record:
    """A load's frame as a Nav2 robot's tracker would send it."""
    hypothesis = make("vision_msgs/ObjectHypothesis", class_id="person", score=1.0)
    results = [make("vision_msgs/ObjectHypothesisWithPose", hypothesis=hypothesis)]
    detections = [
        make(
            "vision_msgs/Detection3D",
            id=name,
            results=results,
            bbox=make("vision_msgs/BoundingBox3D", center=wire.pose(*xy_m)),
        )
        for name, xy_m in zip(objects.ids, objects.xy_m.tolist(), strict=True)
    ]
    message = make(wire.DETECTIONS, header=wire.header(stamp_ns, "map"), detections=detections)
    return Record(Topic(TRACKS_TOPIC, wire.DETECTIONS), stamp_ns, wire.encode(message))


def autoware_message(objects: Objects, header: Message) -> Message:
    """A load's frame as Autoware's tracker would send it, though with no twist."""
    labels = {kind: label for label, kind in AUTOWARE_KINDS.items()}

    def one(name: str, kind: Kind, xy_m: list[float]) -> Message:
        label = make("autoware_perception_msgs/ObjectClassification", label=labels[kind])
        pose = make("geometry_msgs/PoseWithCovariance", pose=wire.pose(*xy_m))
        return make(
            "autoware_perception_msgs/TrackedObject",
            object_id=make(
                "unique_identifier_msgs/UUID",
                uuid=np.frombuffer(bytes.fromhex(name), np.uint8),
            ),
            classification=[label],
            kinematics=make(
                "autoware_perception_msgs/TrackedObjectKinematics", pose_with_covariance=pose
            ),
        )

    tracked = list(map(one, objects.ids, objects.kinds.tolist(), objects.xy_m.tolist()))
    return make(wire.AUTOWARE_OBJECTS, header=header, objects=tracked)
