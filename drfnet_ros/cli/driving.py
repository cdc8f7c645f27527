"""The command that measures a robot's driving in a closed loop."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from drfnet_ros import files
from drfnet_ros.cli import options
from drfnet_ros.cli.options import Arguments, command, number
from drfnet_ros.errors import DrfnetError

if TYPE_CHECKING:
    from drfnet_ros.evaluation.drive.trips import Trip


def add_commands(commands: Any) -> None:
    drive = command(commands, "drive", _drive)
    drive.add_argument(
        "paths",
        type=Path,
        nargs="*",
        metavar="PATH",
        help="recordings, or folders of them, which share the drives equally"
        " (default: simulated crowds, which react)",
    )
    drive.add_argument(
        "--drives",
        type=number(int, 1, 10_000),
        metavar="N",
        help="(default: 60; 8 if people react)",
    )
    drive.add_argument("--react", action="store_true", help="people step aside for the robot")
    drive.add_argument("--seed", type=number(int, 0, 2**31), default=0, help="(default: 0)")
    options.add_output(drive, "--json", ".json", metavar="FILE", help="write every figure")
    options.add_output(drive, "--report", ".html", metavar="FILE", help="write one HTML page")
    options.add_output(
        drive, "--animation", ".gif", ".mp4", metavar="FILE", help="write the report's animation"
    )
    options.add_predictor(drive, threads=1)
    options.add_reading(drive)


def _drive(arguments: Arguments) -> None:
    """Drive a simulated robot through crowds, and count near passes with and without forecasts."""
    from tqdm import tqdm

    from drfnet_ros.evaluation.drive import animation, loop, report
    from drfnet_ros.evaluation.drive.summary import summarise
    from drfnet_ros.render.video import write_animation

    predictor, remarks = options.make_predictor(arguments), list[str]()
    count = arguments.drives or (60 if arguments.paths and not arguments.react else 8)
    calibration, drives, names = loop.new_calibration(), [], []
    trips = itertools.islice(_trips(arguments, remarks), count)
    for trip in tqdm(trips, "driving", count, unit="drive", disable=None):
        drives.append(loop.drive_trip(trip, predictor, calibration))
        names.append(trip.recording)
    if not drives:
        raise DrfnetError(
            "no drive fits these recordings: it takes 10 s of tracks, with someone who walks"
            f" where there is a clear line of 8 m. {' '.join(remarks[:3])}"
        )
    summary = summarise(drives, names, calibration) | {"remarks": remarks}
    print(report.as_text(summary))
    options.write_json(arguments.json, summary)
    if not (arguments.report or arguments.animation):
        return
    settings = animation.shown_settings(summary)
    best = animation.most_telling(drives, settings)
    # Trips are large and the seed gives the same ones again, so they were not kept.
    trip = next(itertools.islice(_trips(arguments, []), best, None))
    images = list(animation.side_by_side(trip, drives[best], settings, predictor))
    if arguments.animation:
        write_animation(arguments.animation, iter(images), animation.RATE_HZ)
    if arguments.report:
        with TemporaryDirectory() as scratch:
            write_animation(gif := Path(scratch, "drive.gif"), iter(images), animation.RATE_HZ)
            files.write_text(arguments.report, report.report_html(summary, gif.read_bytes()))


def _trips(arguments: Arguments, remarks: list[str]) -> Iterator["Trip"]:
    import numpy as np

    from drfnet_ros.evaluation.drive.trips import Crowd, in_turn
    from drfnet_ros.recordings.sources import find_recordings, open_recording

    rng, reading = np.random.default_rng(arguments.seed), options.read_options(arguments)

    def recorded(path: Path) -> Iterator["Trip"]:
        recording = open_recording(path, reading)
        crowd = Crowd(recording, arguments.react)
        remarks.extend(f"{recording.name}: {loss}" for loss in recording.losses())
        yield from crowd.trips(rng)
        remarks.append(f"{recording.name} has no room for a drive.")

    if not arguments.paths:
        from drfnet_ros.evaluation.drive.simulated import simulated_trips

        return simulated_trips(rng)
    found = [find_recordings([path]) for path in arguments.paths]
    return in_turn([in_turn([recorded(path) for path in paths]) for paths in found])
