"""What the node says about itself on `/diagnostics`."""

import time
from collections import deque
from collections.abc import Mapping

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from drfnet_ros.ros.topics import advertise, qos

OK, WARN, ERROR, STALE = (
    getattr(DiagnosticStatus, name) for name in ("OK", "WARN", "ERROR", "STALE")
)
Finding = tuple[bytes, str]
_LINGER_S = 2.5


class Health:
    """Gathers passing events from any thread, and reports them with the lasting conditions."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self._publisher = advertise(
            node, "/diagnostics", "diagnostic_msgs/msg/DiagnosticArray", qos(10)
        )
        self._events: dict[str, tuple[float, Finding]] = {}
        self._frames: deque[tuple[float, float]] = deque(maxlen=100)

    def event(self, name: str, level: bytes, text: str) -> None:
        """Something that happened. It is reported for a few seconds, and logged as it begins."""
        now_s = time.monotonic()
        if now_s - self._events.get(name, (-np.inf,))[0] > _LINGER_S:
            if level == ERROR:
                self._node.get_logger().error(text)
            else:
                self._node.get_logger().warning(text)
        self._events[name] = now_s, (level, text)

    def published(self, received_s: float) -> None:
        now_s = time.monotonic()
        self._frames.append((now_s, now_s - received_s))

    def report(self, conditions: list[Finding], values: Mapping[str, object]) -> None:
        now_s = time.monotonic()
        events = [
            found for at_s, found in self._events.copy().values() if now_s - at_s <= _LINGER_S
        ]
        findings = sorted(conditions + events, key=lambda finding: finding[0], reverse=True)
        recent = np.reshape(
            [frame for frame in self._frames.copy() if now_s - frame[0] < 5], (-1, 2)
        )
        figures = dict(values)
        if len(recent) > 1:
            figures["rate_hz"] = f"{(len(recent) - 1) / np.ptp(recent[:, 0]):.1f}"
            figures["latency_p95_ms"] = f"{np.percentile(recent[:, 1], 95) * 1e3:.1f}"
        status = DiagnosticStatus(
            level=findings[0][0] if findings else OK,
            name=f"{self._node.get_name()}: forecast",
            message="; ".join(text for _, text in findings) or "ok",
            hardware_id=str(values["device"]),
            values=[KeyValue(key=key, value=str(value)) for key, value in figures.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self._node.get_clock().now().to_msg()
        self._publisher.publish(array)
