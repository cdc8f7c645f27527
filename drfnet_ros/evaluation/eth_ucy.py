"""The ETH/UCY benchmark: 8 frames in and 12 out at 0.4 s, and the best of 20 paths.

Its files have one row for each person and frame: frame number, id, x and y. A window of 20 frames
counts if two or more people are in all of them, and each of those people is one sample.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from drfnet_ros.errors import DrfnetError
from drfnet_ros.evaluation.path_metrics import average_and_final_m
from drfnet_ros.evaluation.table import aligned
from drfnet_ros.forecast.paths import trace_paths
from drfnet_ros.forecast.predictor import Predictor
from drfnet_ros.scene.objects import Objects

FRAME_S = 0.4
SEEN, AHEAD, PATHS = 8, 12, 20
MAX_BYTES = 50_000_000  # the benchmark's largest file has under 1 MB
# The benchmark's five test scenes, by the names of their files.
SCENES = {
    "biwi_eth": "eth",
    "biwi_hotel": "hotel",
    "students001": "univ",
    "students003": "univ",
    "crowds_zara01": "zara1",
    "crowds_zara02": "zara2",
}

_Frame = dict[str, tuple[float, float]]


def find_files(paths: Sequence[Path]) -> list[Path]:
    """The ETH/UCY files that these paths name, or none if they are recordings of another kind.

    A file counts if it ends in `.txt`. In a folder, only the benchmark's test files do, once each.
    """
    found = []
    for path in paths:
        if path.is_dir():
            named = {one.stem: one for one in sorted(path.rglob("*.txt")) if one.stem in SCENES}
            found.append([named[name] for name in SCENES if name in named])
        else:
            found.append([path] if path.suffix.lower() == ".txt" else [])
    if any(found) and not all(found):
        raise DrfnetError(
            f"{paths[found.index([])]} is not ETH/UCY data, and {next(filter(None, found))[0]} is:"
            " score them in separate runs"
        )
    return list(dict.fromkeys(file for files in found for file in files))


def read_frames(path: Path) -> list[_Frame]:
    """Each person's position in each frame, in the order of the frames' numbers."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DrfnetError(f"{path} is too large for ETH/UCY: the limit is {MAX_BYTES} bytes")
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise DrfnetError(f"{path} cannot be read as text: {error}") from None
    frames: dict[float, _Frame] = defaultdict(dict)
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            frame, person, x_m, y_m = np.asarray_chkfinite(line.split(), float).tolist()
        except ValueError:
            raise DrfnetError(
                f"{path}, line {number}: {line[:60]!r} is not a frame, an id, x and y,"
                " as finite numbers with spaces or tabs between them"
            ) from None
        if str(person) in frames[frame]:
            raise DrfnetError(f"{path} has person {person:g} twice in frame {frame:g}")
        frames[frame][str(person)] = x_m, y_m
    return [frames[frame] for frame in sorted(frames)]


def windows(frames: Sequence[_Frame]) -> Iterator[tuple[Sequence[_Frame], list[str], np.ndarray]]:
    """The frames that are seen, who is scored, and their true futures (people, 12, 2)."""
    for start in range(len(frames) - SEEN - AHEAD + 1):
        window = frames[start : start + SEEN + AHEAD]
        people = [person for person in window[0] if all(person in frame for frame in window)]
        if len(people) >= 2:
            truth_m = np.array([[frame[person] for frame in window[SEEN:]] for person in people])
            yield window[:SEEN], people, truth_m


def _errors_m(predictor: Predictor, path: Path) -> Iterator[np.ndarray]:
    """For each window, its people's best average and final errors (2, people)."""
    every = list(windows(read_frames(path)))
    for seen, people, truth_m in tqdm(every, path.name, disable=None, leave=False):
        predictor.reset()  # nothing from before the window may help
        for number, frame in enumerate(seen):
            kinds = ["pedestrian"] * len(frame)
            predictor.observe(Objects(number * FRAME_S, list(frame), kinds, list(frame.values())))
        forecast = predictor.predict().by_network(path)
        indices = np.array([forecast.index(person) for person in people])
        xy_m = trace_paths(forecast, indices, PATHS).xy_m[:, :, 1 : 2 * AHEAD : 2]
        yield average_and_final_m(xy_m, truth_m[:, None]).min(axis=1).T


def score(predictor: Predictor, files: Sequence[Path]) -> dict[str, Any]:
    """Each scene's best-of-20 errors in metres, and their means over the scenes."""
    errors_m: dict[str, list[np.ndarray]] = defaultdict(list)
    for path in files:
        if not (own_m := list(_errors_m(predictor, path))):
            raise DrfnetError(f"{path} has no {SEEN + AHEAD} frames with the same two people")
        errors_m[SCENES.get(path.stem, path.stem)] += own_m
    scenes = {}
    for name, parts in errors_m.items():
        ade_m, fde_m = np.hstack(parts)
        scenes[name] = {"samples": len(ade_m), "ade": ade_m.mean(), "fde": fde_m.mean()}
    means = {key: np.mean([one[key] for one in scenes.values()]) for key in ("ade", "fde")}
    samples = sum(one["samples"] for one in scenes.values())
    return {"benchmark": "eth_ucy", "best_of": PATHS, "samples": samples, **means, "scenes": scenes}


def as_text(result: dict[str, Any]) -> str:
    """The result of `score` as a table."""
    rows = [["", "samples", "ADE, m", "FDE, m"]]
    for name, one in [*result["scenes"].items(), ("mean of scenes", result)]:
        rows.append([name, str(one["samples"]), f"{one['ade']:.3f}", f"{one['fde']:.3f}"])
    return "\n".join([f"ETH/UCY, best of {PATHS} paths over {AHEAD * FRAME_S:g} s", *aligned(rows)])
