"""What an output of the node looks like.

To add one, subclass `Output`, or use `OneMessage`, and list it in `outputs.py`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from drfnet_ros.forecast.forecast import Forecast
from drfnet_ros.forecast.grid import Window
from drfnet_ros.messages.report import Source
from drfnet_ros.messages.wire import Message
from drfnet_ros.scene.state import Snapshot

Settings = TypeVar("Settings")
# A topic's name, and a message for it: one from `wire.make`, a generated ROS message, or bytes.
Publication = tuple[str, Message]


def parameter(
    default: Any, description: str, limits: tuple[float, float] | None = None, live: bool = False
) -> Any:
    """A dataclass field that is also a node parameter. `ros2 param set` may change a live one."""
    about = {"description": description, "limits": limits, "live": live}
    return field(default=default, metadata=about)


class Advertised(NamedTuple):
    """How a topic is published.

    Attributes:
        message_type: Such as `nav_msgs/msg/OccupancyGrid`.
        latched: A late subscriber gets the last message.
        always: It is wanted even while nobody subscribes.
    """

    message_type: str
    latched: bool = False
    always: bool = False


@dataclass(frozen=True)
class Cycle:
    """One forecast, with what is needed to publish it.

    Attributes:
        forecast: The forecast. Its `snapshot` holds the robot, the map and every track.
        header: The input's stamp, and the map's frame.
        wanted: The topics that someone reads. Compute no others.
        window: Where the grids lie.
        sources: The tracker's messages of the last second or so, oldest first.
        delay_s: The time from the input's stamp to now.
        received_s: When the input arrived, by `Clock.steady_s`.
    """

    forecast: Forecast
    header: Message
    wanted: frozenset[str]
    window: Window
    sources: Sequence[Source] = ()
    delay_s: float = 0.0
    received_s: float = 0.0

    @property
    def z_m(self) -> float:
        """The height at which to show things: the robot's, if it is known."""
        robot = self.forecast.snapshot.robot
        return robot.z_m if robot else 0.0


class Output(Generic[Settings]):
    """Turns forecasts into messages on some topics.

    Each method is given the node's parameters as they are at that moment. An exception in one
    output is reported as an ERROR, and does not stop the others.
    """

    def topics(self, settings: Settings) -> Mapping[str, Advertised]:
        """What it publishes, by ROS name: `~/paths` is private, and `speed_limit` is relative."""
        raise NotImplementedError

    def needs(
        self, snapshot: Snapshot, wanted: frozenset[str], settings: Settings
    ) -> np.ndarray | None:
        """Which of the snapshot's pedestrians (n,) it needs a forecast for, or None for all."""
        return None

    def messages(self, cycle: Cycle, settings: Settings) -> Iterator[Publication]:
        """Called only if one of its topics is wanted. Each message is sent as it is yielded."""
        raise NotImplementedError

    def withdraw(
        self, header: Message, window: Window | None, settings: Settings
    ) -> Iterator[Publication]:
        """Messages that replace the last forecast, which must no longer be trusted.

        It is also called at the start, when `window` is None. It may be called while `messages`
        hangs on another thread, so it must not wait for that.
        """
        return iter(())

    def inputs(self, settings: Settings) -> Mapping[str, str]:
        """The types of any topics that it reads, by ROS name."""
        return {}

    def receive(self, topic: str, message: Message, to_map: Callable[[str], np.ndarray]) -> None:
        """Take a message from one of `inputs`, on the same thread as `messages`.

        `to_map` gives the newest transform (4 x 4) from a frame to the map's.
        """

    def warning(self) -> str:
        """Anything wrong with its last messages, as a sentence with cause and remedy."""
        return ""
