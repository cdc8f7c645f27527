import platform

import pytest

# The ROS 2 wheels exist for x86-64 alone. There, a missing rclpy is a failure, not a skip.
collect_ignore_glob = [] if platform.machine() == "x86_64" else ["test_*.py"]


@pytest.fixture
def client():
    from ros.client import connected

    with connected() as node:
        yield node
