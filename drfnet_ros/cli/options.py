"""Options that several commands share."""

import argparse
import json
import math
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drfnet_ros import files
from drfnet_ros.errors import DrfnetError
from drfnet_ros.process import usable_cores

if TYPE_CHECKING:
    from drfnet_ros.forecast.predictor import Predictor
    from drfnet_ros.recordings.sources import ReadOptions

Arguments = argparse.Namespace
CORES = usable_cores()
_WEIGHTS_OPTIONS = ("weights", "against", "start_from")  # each holds a name or a path


def number(convert: type, low: float, high: float = math.inf) -> Callable[[str], Any]:
    """A type for argparse: an int or a float within these limits."""

    def parse(text: str) -> Any:
        if not low <= (value := convert(text)) <= high:
            raise argparse.ArgumentTypeError(f"{text} is not from {low} to {high}")
        return value

    parse.__name__ = convert.__name__
    return parse


def command(commands: Any, name: str, run: Callable[[Arguments], None]) -> argparse.ArgumentParser:
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=run.__doc__, description=run.__doc__
    )
    parser.set_defaults(run=run, outputs={})
    return parser


def add_reading(parser: argparse.ArgumentParser, duration_s: float = math.inf) -> None:
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--params-file",
        type=Path,
        metavar="FILE",
        help="the node's parameter file, for its message types, classes, frames and map",
    )
    group.add_argument("--map", type=Path, metavar="FILE", help="use this map, not the input's own")
    group.add_argument("--origin", metavar="LAT,LON", help="where (0, 0) is on a Lanelet2 map")
    group.add_argument("--no-map", action="store_true", help="leave out every map")
    group.add_argument("--start", type=number(float, 0), metavar="S", help="skip this many seconds")
    group.add_argument(
        "--duration",
        type=number(float, 0),
        default=duration_s,
        metavar="S",
        help="then read this many",
    )
    group.add_argument("--topic", default="", help="a bag's tracker topic, if it has several")
    group.add_argument(
        "--truth-topic", default="", metavar="TOPIC", help="a bag's annotated objects"
    )
    group.add_argument(
        "--map-topic", default="", metavar="TOPIC", help="a bag's map, if not the usual"
    )
    group.add_argument("--map-frame", default="", metavar="FRAME", help="a bag's fixed frame")
    group.add_argument("--robot-frame", default="", metavar="FRAME", help="(default: base_link)")
    group.add_argument(
        "--tf-namespace", metavar="NAME", help="whose tf to read, in a bag of several robots"
    )
    group.add_argument(
        "--pedestrian-class",
        action="append",
        default=[],
        metavar="ID",
        help="a class name or number that means pedestrian",
    )


def read_options(arguments: Arguments) -> "ReadOptions":
    """Options on the command line override those in the parameter file."""
    from drfnet_ros.maps.projection import parse_origin
    from drfnet_ros.recordings.bag_reader import BagOptions
    from drfnet_ros.recordings.parameter_file import read_parameter_file
    from drfnet_ros.recordings.sources import ReadOptions
    from drfnet_ros.runtime.parameters import Parameters
    from drfnet_ros.scene.objects import Kind

    values = read_parameter_file(arguments.params_file) if arguments.params_file else {}
    try:
        node = Parameters.from_values(values)
    except DrfnetError as error:
        raise DrfnetError(f"{arguments.params_file}: {error}") from None
    pedestrians = {name.lower(): Kind.PEDESTRIAN for name in arguments.pedestrian_class}
    inputs = replace(
        node.inputs,
        map_frame=arguments.map_frame or (node.inputs.map_frame if "map_frame" in values else ""),
        robot_frame=arguments.robot_frame or node.inputs.robot_frame,
        classes={**node.inputs.classes, **pedestrians},
    )
    topic = arguments.topic or node.objects_topic
    return ReadOptions(
        arguments.map or (Path(node.map_file).expanduser() if node.map_file else None),
        parse_origin(arguments.origin) if arguments.origin else node.origin,
        arguments.no_map,
        arguments.start or 0.0,
        arguments.duration,
        BagOptions(
            topic, arguments.truth_topic, arguments.map_topic, inputs, arguments.tf_namespace
        ),
    )


def add_device(parser: argparse.ArgumentParser, threads: int = min(CORES, 4)) -> None:
    parser.add_argument(
        "--device", default="auto", help="auto, cpu, cuda or cuda:N (default: auto)"
    )
    parser.add_argument(
        "--threads", type=number(int, 1, 256), default=threads, help="(default: %(default)s)"
    )


def add_predictor(parser: argparse.ArgumentParser, threads: int = min(CORES, 4)) -> None:
    parser.add_argument("--weights", default="open", help="open (default), realtime, or a file")
    add_device(parser, threads)


def make_predictor(
    arguments: Arguments, device: str | None = None, weights: str = "", adapt: bool = True
) -> "Predictor":
    from drfnet_ros.forecast.predictor import Predictor
    from drfnet_ros.process import limit_threads

    limit_threads(arguments.threads)
    return Predictor(
        weights=weights or arguments.weights,
        device=device or arguments.device,
        threads=arguments.threads,
        adapt=adapt,
    )


def node_parameters(arguments: Arguments) -> dict[str, object]:
    return {name: getattr(arguments, name) for name in ("weights", "device", "threads")}


def add_output(parser: argparse.ArgumentParser, name: str, *suffixes: str, **settings: Any) -> None:
    """Add a path that the command writes: a file with one of these suffixes, or else a folder."""
    action = parser.add_argument(name, type=Path, **settings)
    parser.get_default("outputs")[action.dest] = suffixes


def check_outputs(arguments: Arguments) -> None:
    """Refuse a bad output before the work starts. Every other path counts as an input."""
    inputs = [
        Path(value)
        for name, given in vars(arguments).items()
        if name not in arguments.outputs
        for value in (given if isinstance(given, list) else [given])
        if isinstance(value, Path) or (value and name in _WEIGHTS_OPTIONS)
    ]
    for name, suffixes in arguments.outputs.items():
        if (path := getattr(arguments, name)) is None:
            continue
        nearest = next(folder for folder in path.resolve().parents or [path] if folder.exists())
        if not path.is_dir() and not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            raise DrfnetError(f"{path} cannot be written: {nearest} is not a writable folder")
        if not suffixes:
            if path.exists() and not path.is_dir():
                raise DrfnetError(f"{path} is a file, but a folder is needed: choose another name")
        elif path.suffix.lower() not in suffixes or path.is_dir():
            raise DrfnetError(f"{path} must be a file whose name ends in {' or '.join(suffixes)}")
        elif path.exists():
            from drfnet_ros.recordings.sources import files_read

            files.check_output(path, files_read(inputs))


def write_json(path: Path | None, results: dict[str, Any]) -> None:
    if path is not None:
        files.write_text(path, json.dumps(results, indent=1, allow_nan=False) + "\n")
