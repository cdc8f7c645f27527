"""The worker: it reads what has arrived, forecasts the newest frame, and publishes the forecast.

The tracks, the transforms and the predictor belong to its thread alone, so they need no lock.
"""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from drfnet_ros.errors import DrfnetError
from drfnet_ros.forecast.forecast import Forecast
from drfnet_ros.forecast.grid import Window
from drfnet_ros.forecast.predictor import Predictor
from drfnet_ros.messages import wire
from drfnet_ros.messages.report import Source
from drfnet_ros.runtime.clock import Clock
from drfnet_ros.runtime.dispatcher import Dispatcher, Role
from drfnet_ros.runtime.health import Health, Level
from drfnet_ros.runtime.mailbox import Arrival, Mailbox
from drfnet_ros.runtime.maps import MapReader
from drfnet_ros.runtime.output import Cycle
from drfnet_ros.runtime.parameters import Parameters
from drfnet_ros.runtime.publishing import Publishing
from drfnet_ros.runtime.timing import Timing
from drfnet_ros.runtime.watchdog import Watchdog
from drfnet_ros.scene.objects import Kind
from drfnet_ros.scene.recording import Frame

_SOURCES_S = 1.5
_MIN_SOURCES, _MAX_SOURCES = 10, 200
_IDLE_WAIT_S, _TRANSFORM_POLL_S = 0.5, 0.01
_LAST_STAMP_NS = 2**31 * 10**9 - 1


class Newest(NamedTuple):
    """The newest frame that the tracks accepted, and its stamp as the outputs carry it."""

    frame: Frame
    arrival: Arrival
    stamp_ns: int


class Worker:
    """Other threads may use its mailbox and its watchdog, and read its other attributes.

    Attributes:
        predictor: None until the weights are loaded.
        newest: None until a frame has been accepted.
        figures: How many pedestrians there are, and how many of them are in each special state.
        counts: How often frames were skipped or lost.
    """

    def __init__(
        self, clock: Clock, maps: MapReader, publishing: Publishing, health: Health
    ) -> None:
        settings = publishing.settings
        self._clock, self._maps, self._publishing, self._health = clock, maps, publishing, health
        self.mailbox, self.dispatcher = Mailbox(clock), Dispatcher(settings.inputs)
        self.watchdog = Watchdog(clock, settings.stale_after_s, self._withdraw)
        self.timing = Timing(clock)
        self.predictor: Predictor | None = None
        self.newest: Newest | None = None
        self.figures = {"pedestrians": 0, "fallback": 0, "outside_window": 0}
        self.counts: Counter[str] = Counter()
        self._sources: deque[Source] = deque(maxlen=_MAX_SOURCES)
        self._window: Window | None = None
        self._may_abandon = True
        self._arrival: Arrival  # of the last tracker message

    def run(self, poll: Callable[[], None]) -> None:
        """`poll` puts into the mailbox any messages that wait in the middleware."""
        while not self.mailbox.is_closed:
            self.step(poll)
            self.mailbox.wait(_TRANSFORM_POLL_S if self.dispatcher.is_waiting else _IDLE_WAIT_S)

    def step(self, poll: Callable[[], None] = lambda: None) -> None:
        """Deal with everything in the mailbox. Nothing that goes wrong here ends the thread."""
        if not (predictor := self.predictor):
            return
        try:
            with self.watchdog.working():
                poll()
                if newest := self._read(predictor):
                    self._answer(predictor, newest)
        except Exception as error:
            self._lose_frame(error)
            self.watchdog.withdraw()

    def _read(self, predictor: Predictor) -> Newest | None:
        """Add every frame that is ready to the tracks, and return the newest."""
        accepted = 0
        self.dispatcher.semantic_map = self._maps.semantic_map
        for arrival in self.mailbox.take():
            try:
                self._receive(arrival)
                if arrival.channel.role is Role.OBJECTS:
                    accepted += self._observe(predictor)
            except Exception as error:  # the messages after this one may be good
                self._lose_frame(error)
        accepted += self._observe(predictor)  # any that have waited for a transform
        self.counts["skipped_frames"] += max(accepted - 1, 0)
        return self.newest if accepted else None

    def _receive(self, arrival: Arrival) -> None:
        channel = arrival.channel
        if channel.role is not Role.FOR_OUTPUT:
            self.dispatcher.receive(channel, arrival.raw, arrival.now_s, arrival.ros_ns)
            if channel.role is Role.OBJECTS:
                self._arrival = arrival
            return
        for output in self._publishing.outputs:
            if channel.topic in output.inputs(self._publishing.settings):
                try:
                    message = channel.decode(arrival.raw)
                    output.receive(channel.topic, message, self.dispatcher.to_map)
                except DrfnetError as error:
                    self.dispatcher.drop("refused_messages", f"on {channel.topic}, {error}")

    def _observe(self, predictor: Predictor) -> int:
        accepted = 0
        for frame, report in self.dispatcher.ready(self._clock.now_s()):
            if predictor.state.observe_frame(frame):
                accepted += 1
                stamp_s = predictor.state.history.stamp_s
                self._keep(Source(report, frame.to_map), stamp_s)
                # A second tracker's frame may be older than the time that the tracks are at.
                stamps_ns = (one.report.stamp_ns for one in reversed(self._sources))
                stamp_ns = next((ns for ns in stamps_ns if ns / 1e9 == stamp_s), report.stamp_ns)
                self.newest = Newest(frame, self._arrival, stamp_ns)
        return accepted

    def _keep(self, source: Source, stamp_s: float) -> None:
        """Autoware's output copies each object from the message that it was last seen in."""
        kept = self._sources
        kept.append(source)
        # A few are always kept, so that one wrong stamp cannot clear them all.
        while len(kept) > _MIN_SOURCES and abs(kept[0].report.stamp_s - stamp_s) > _SOURCES_S:
            kept.popleft()

    def _answer(self, predictor: Predictor, newest: Newest) -> None:
        settings, wanted = self._publishing.settings, self._publishing.wanted()
        if wanted:
            snapshot = predictor.state.snapshot()
            needed = self._publishing.needs(snapshot, wanted, settings)
            forecast = predictor.forecast(snapshot, settings.budget_s, only=needed)
            with self.watchdog.publishing():
                self._publish(predictor, self._cycle(forecast, newest, wanted, settings), settings)
        else:
            with self.watchdog.publishing():
                seen = int(np.count_nonzero(newest.frame.objects.kinds == Kind.PEDESTRIAN.value))
                self.figures = {"pedestrians": seen}
        self.timing.note(newest.stamp_ns, newest.arrival)

    def _cycle(
        self, forecast: Forecast, newest: Newest, wanted: frozenset[str], settings: Parameters
    ) -> Cycle:
        self._window = settings.grids.window(forecast)
        return Cycle(
            forecast,
            wire.header(newest.stamp_ns, settings.inputs.map_frame),
            wanted,
            self._window,
            tuple(self._sources),
            max(self.timing.age_s(newest.stamp_ns, newest.arrival), 0.0),
            newest.arrival.steady_s,
        )

    def _publish(self, predictor: Predictor, cycle: Cycle, settings: Parameters) -> None:
        failures = self._publishing.publish(cycle, settings, self._is_obsolete)
        # Never abandon two forecasts in a row, or a node that is always slow would publish none.
        self._may_abandon = not self._is_obsolete()
        error = next(iter(failures.values()), None)
        if isinstance(error, RuntimeError | MemoryError):  # a GPU can also fail while it rasterises
            cause = f"{type(error).__name__}: {error}"
            forecast = predictor.fall_back(cycle.forecast.snapshot, cause)
            cycle = replace(cycle, forecast=forecast, wanted=frozenset(failures))
            failures = self._publishing.publish(cycle, settings, lambda: False)
        if failures:
            self.counts["failed_outputs"] += 1
            error = next(iter(failures.values()))
            text = f"{', '.join(failures)} failed and is withdrawn: {error!r}"
            self._health.event("output", Level.ERROR, text)
            self._publishing.withdraw(cycle.header, cycle.window, failures)
        self._note(cycle)

    def _is_obsolete(self) -> bool:
        """Whether the node is stopping, or this forecast is late and a newer frame is waiting."""
        is_late = self._may_abandon and self.watchdog.stalled_s > 0
        return self.mailbox.is_closed or (is_late and self.mailbox.has_frames)

    def _note(self, cycle: Cycle) -> None:
        forecast = cycle.forecast
        fallback = int(forecast.fallback.sum())
        inside = cycle.window.holds(forecast.xy_m)
        last_m = forecast.xy_m + forecast.horizons_s[-1] * forecast.motion.velocity_mps
        self.figures = {
            "pedestrians": len(forecast.ids),
            "hidden": int(forecast.hidden.sum()),
            "fallback": fallback,
            "outside_window": int((~inside).sum()),
            "leaving_window": int((inside & ~cycle.window.holds(last_m)).sum()),
        }
        spread = f"{fallback} pedestrians got a constant-velocity spread"
        if forecast.failure:
            text = f"inference failed, so {spread}: {forecast.failure}"
            self._health.event("inference", Level.ERROR, text)
        elif fallback:
            text = f"overloaded: {spread}: raise budget_s or threads"
            self._health.event("overload", Level.WARN, text)

    def _lose_frame(self, error: Exception) -> None:
        self.counts["lost_frames"] += 1
        self._health.event("crash", Level.ERROR, f"a frame was lost to a fault here: {error!r}")

    def _withdraw(self) -> None:
        settings, window = self._publishing.settings, None
        stamp_ns = self._clock.ros_ns()
        if newest := self.newest:
            # Stay on the input's clock, which need not be the node's.
            stamp_ns = newest.stamp_ns + round((self._clock.now_s() - newest.arrival.now_s) * 1e9)
            window = self._window or Window.around((0, 0), settings.window_size_m)
        header = wire.header(min(stamp_ns, _LAST_STAMP_NS), settings.inputs.map_frame)
        self._publishing.withdraw(header, window, self._publishing.wanted())
