"""Message classes by name, and subscriptions that match whatever QoS the publisher has."""

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.node import Node, PublisherEventCallbacks, SubscriptionEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from drfnet_ros.errors import DrfnetError


def message_class(kind: str) -> Any:
    """Imported on demand: a stack's interface packages are needed only by those who use it."""
    package, _, name = kind.split("/")
    try:
        return getattr(importlib.import_module(f"{package}.msg"), name)
    except (ImportError, AttributeError):
        raise DrfnetError(
            f"the type {kind} is missing: install or build {package}, and source it"
        ) from None


def qos(depth: int, latched: bool = False, reliable: bool = True) -> QoSProfile:
    return QoSProfile(
        depth=depth,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
    )


# These two go without rclpy's default handlers of mismatches, which the other end also logs. The
# executor would go through all of them at every message, for two thirds of its time.
def advertise(node: Node, topic: str, kind: str, profile: QoSProfile) -> Any:
    events = PublisherEventCallbacks(use_default_callbacks=False)
    return node.create_publisher(message_class(kind), topic, profile, event_callbacks=events)


def subscribe(
    node: Node, topic: str, kind: str, callback: Callable[[bytes], None], profile: QoSProfile
) -> Any:
    events = SubscriptionEventCallbacks(use_default_callbacks=False)
    return node.create_subscription(
        message_class(kind), topic, callback, profile, event_callbacks=events, raw=True
    )


class Input:
    """A subscription to raw bytes. It is reliable unless a publisher is best-effort.

    A latched one listens twice, as neither durability hears both a message published before the
    node started and a volatile publisher. It may therefore deliver a message twice.
    """

    def __init__(
        self,
        node: Node,
        topic: str,
        kind: str,
        callback: Callable[[bytes], None],
        latched: bool = False,
    ) -> None:
        self._node, self._reliable = node, True
        self._subscribe = partial(subscribe, node, topic, kind, callback)
        self._depth, self._kind = 100, kind
        self._subscription = self._subscribe(qos(self._depth))
        if latched:
            self._subscribe(qos(self._depth, latched=True))
        self.name: str = self._subscription.topic_name

    def adapt(self) -> None:
        offered = [one.qos_profile.reliability for one in self._publishers()]
        if self._reliable and ReliabilityPolicy.BEST_EFFORT in offered:
            self._node.destroy_subscription(self._subscription)
            self._subscription, self._reliable = (
                self._subscribe(qos(self._depth, reliable=False)),
                False,
            )

    def absence(self) -> str:
        """Why nothing arrives, as far as the graph shows."""
        kinds = {one.topic_type for one in self._publishers()}
        if kinds and self._kind not in kinds:
            return f"{self.name} carries {min(kinds)}, not {self._kind}: check the stack parameter"
        return f"{self.name} is silent" if kinds else f"{self.name} has no publisher"

    def _publishers(self) -> list[Any]:
        return self._node.get_publishers_info_by_topic(self.name)
