"""The one exception that callers need to catch."""

from collections.abc import Iterator
from contextlib import contextmanager


class DrfnetError(ValueError):
    """Input that cannot be used. The message names the cause and, where there is one, the fix."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Name the optional extra that provides a missing import."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise DrfnetError(
            f"this needs {error.name}: run `pip install '.[{extra}]'` in drfnet_ros's folder"
        ) from None
