"""The real-time network on a GPU: view, network and flow replay as one CUDA graph."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from drfnet_ros.forecast.engines import Engine, Job
from drfnet_ros.forecast.fields import TensorField
from drfnet_ros.model.network import Network
from drfnet_ros.raster.frame import TRACK_FEATURES
from drfnet_ros.raster.view import ACTOR_COLUMNS, Queries, World
from drfnet_ros.scene.semantic_map import MAX_SIGNALS
from drfnet_ros.scene.state import Snapshot

# (pedestrians, actors). All are captured at the start, so a change in the crowd never pauses.
_SIZES = ((32, 512), (128, 1024), (384, 1024), (1024, 2048))


class _Graph:
    """One padded size, with its inputs in one pinned buffer that crosses in one copy."""

    def __init__(self, engine: Engine, pedestrians: int, actors: int) -> None:
        self.pedestrians, self.actors, self.pool = pedestrians, actors, engine.tiles.pool
        f64, f32, i64 = torch.float64, torch.float32, torch.int64
        own = [(f64, 2), (f32, 2, 2), (f32, 3), (f32, TRACK_FEATURES), (i64, 9), (f64, 2)]
        own += [(i64,), (f32,), (i64,)]
        specs: list[tuple[Any, ...]] = [(dtype, pedestrians, *shape) for dtype, *shape in own]
        specs += [(f64, actors, 2), (f32, actors, ACTOR_COLUMNS), (torch.uint8, MAX_SIGNALS + 1)]
        specs += [(i64, actors)]
        sizes = [dtype.itemsize * int(np.prod(shape)) for dtype, *shape in specs]
        self._host = torch.zeros(sum(sizes), dtype=torch.uint8).pin_memory()
        self._device = self._host.to(engine.device)

        def views(buffer: Tensor) -> list[Tensor]:
            pieces = zip(buffer.split(sizes), specs, strict=True)
            return [piece.view(dtype).view(shape) for piece, (dtype, *shape) in pieces]

        self._inputs = [view.numpy() for view in views(self._host)]
        self._inputs[1][:], self._inputs[2][:] = np.eye(2), 1  # padding must be a valid query
        *parts, radius_m, rows, actor_xy_m, table, lights, everyone = views(self._device)

        def run() -> tuple[TensorField, Tensor]:
            self._device.copy_(self._host, non_blocking=True)
            world = World(self.pool, actor_xy_m, table, lights)
            field = engine.infer(Queries._make(parts), radius_m, world, everyone, rows)
            return field, field.is_sound()

        stream = torch.cuda.Stream(engine.device)
        stream.wait_stream(torch.cuda.current_stream(engine.device))
        with torch.cuda.stream(stream):
            run()
        stream.synchronize()
        self._graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._field, self._sound = run()

    def run(
        self, own: list[np.ndarray], shared: list[np.ndarray]
    ) -> tuple[TensorField, np.ndarray]:
        for target, values in zip(self._inputs, (*own, *shared), strict=False):
            target[: len(values)] = values
        count, actors = len(own[0]), len(shared[0])
        self._inputs[-1][:actors], self._inputs[-1][actors:] = np.arange(actors), -1
        self._graph.replay()
        # The graph's own outputs are overwritten by the next frame; a forecast must outlive that.
        field = TensorField._make(part[:count].clone() for part in self._field)
        return field, self._sound.cpu().numpy()[:count]


class CudaEngine(Engine):
    chunk = _SIZES[-1][0]
    on_device = True

    def __init__(self, network: Network, device: torch.device) -> None:
        super().__init__(network, device)
        with torch.cuda.device(device):
            self._graphs = [_Graph(self, *size) for size in _SIZES]

    def _bind(self, snapshot: Snapshot, queries: Queries, radius_m: Tensor) -> Job:
        graphs = [graph for graph in self._graphs if graph.actors >= len(snapshot.actors.ids)]
        if not graphs or graphs[0].pool is not self.tiles.pool:
            return super()._bind(snapshot, queries, radius_m)
        rows, *shared = (part.numpy() for part in self.others(snapshot))
        own = [*(part.numpy() for part in (*queries, radius_m)), rows]

        def job(places: np.ndarray) -> tuple[TensorField, np.ndarray]:
            graph = next(graph for graph in graphs if graph.pedestrians >= len(places))
            return graph.run([part[places] for part in own], shared)

        return job
