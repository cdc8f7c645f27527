"""A crowd of any size, walking on a map."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from drfnet_ros.scene.objects import Kind, Objects
from drfnet_ros.scene.recording import Frame, Recording
from drfnet_ros.scene.semantic_map import SemanticMap

RATE_HZ = 10
WARM_UP_FRAMES = 300  # long enough for a crowd to leave precedents everywhere


@dataclass(frozen=True)
class Load:
    pedestrians: int
    vehicles: int = 0

    def __str__(self) -> str:
        return f"{self.pedestrians}+{self.vehicles}" if self.vehicles else str(self.pedestrians)

    def recording(self, semantic_map: SemanticMap, frames: int, start_s: float = 0.0) -> Recording:
        """Everyone walks a wide circle within 80 m square, so that the load stays the same."""
        rng, count = np.random.default_rng(0), self.pedestrians + self.vehicles
        walks = np.arange(count) < self.pedestrians
        centre_m = semantic_map.centre_m @ (1, 1j) + rng.uniform(-25, 25, (count, 2)) @ (1, 1j)
        radius_m, phase_rad = rng.uniform(10, 15, count), rng.uniform(0, 2 * np.pi, count)
        turn_radps = rng.uniform(1.0, 1.6, count) * np.where(walks, 1, 4) / radius_m
        turn_radps *= rng.choice([-1, 1], count)
        ids, kinds = [str(n) for n in range(count)], np.where(walks, Kind.PEDESTRIAN, Kind.VEHICLE)

        def stream() -> Iterator[Frame]:
            for time_s in np.arange(frames) / RATE_HZ:
                at_m = centre_m + radius_m * np.exp(1j * (phase_rad + turn_radps * time_s))
                yield Frame(
                    Objects(start_s + time_s, ids, kinds, np.c_[at_m.real, at_m.imag]), semantic_map
                )

        return Recording(str(self), stream)
