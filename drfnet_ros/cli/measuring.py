"""Commands that measure accuracy."""

from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from drfnet_ros.cli import options
from drfnet_ros.cli.options import Arguments, command, number
from drfnet_ros.errors import DrfnetError

if TYPE_CHECKING:
    from drfnet_ros.evaluation.results import Results

_EXAMPLES_PER_SET = 2000
_NOT_FOR_ETH_UCY = (
    *("report", "against", "fit_to", "map", "start"),
    *("noise", "drop", "past_frames", "occlude", "strip_ids"),
)


def add_commands(commands: Any) -> None:
    evaluate = command(commands, "evaluate", _evaluate)
    evaluate.add_argument(
        "paths", type=Path, nargs="+", metavar="PATH", help="recordings, or folders of them"
    )
    options.add_output(evaluate, "--json", ".json", metavar="FILE", help="write every figure")
    options.add_output(evaluate, "--report", ".html", metavar="FILE", help="write one HTML page")
    evaluate.add_argument(
        "--against", metavar="WEIGHTS", help="score these too, and say which weights are better"
    )
    evaluate.add_argument(
        "--fit-to",
        type=Path,
        nargs="+",
        default=[],
        metavar="PATH",
        help="fit the baselines to these recordings (default: to those that are scored)",
    )
    evaluate.add_argument(
        "--brief", action="store_true", help="score only the network, on the protocol's samples"
    )
    evaluate.add_argument(
        "--no-adapt", action="store_true", help="do not correct the spread from earlier forecasts"
    )
    options.add_predictor(evaluate)
    options.add_reading(evaluate)
    faults = evaluate.add_argument_group("faults to add to the input")
    faults.add_argument(
        "--noise", type=number(float, 0, 10), default=0.0, metavar="M", help="on each position"
    )
    faults.add_argument(
        "--drop", type=number(float, 0, 1), default=0.0, metavar="SHARE", help="of the frames"
    )
    faults.add_argument(
        "--past-frames", type=number(int, 1, 1000), default=0, metavar="N", help="show only so many"
    )
    faults.add_argument(
        "--occlude",
        type=number(float, 0, 0.9),
        default=0.0,
        metavar="SHARE",
        help="hide each pedestrian for this share of the time, 1 to 3 s at a time",
    )
    faults.add_argument(
        "--strip-ids", action="store_true", help="remove every id, and shuffle each frame"
    )

    fit = command(commands, "fit-baselines", _fit_baselines)
    fit.add_argument(
        "paths", type=Path, nargs="+", metavar="PATH", help="recordings, or folders of them"
    )
    options.add_reading(fit)


def _evaluate(arguments: Arguments) -> None:
    """Score the predictor on bags, scene folders or data sets' files, beside two baselines."""
    from drfnet_ros.evaluation import eth_ucy
    from drfnet_ros.evaluation.processes import rank_and_count, started_by_torchrun
    from drfnet_ros.evaluation.table import as_text
    from drfnet_ros.files import write_text

    if files := eth_ucy.find_files(arguments.paths):
        _evaluate_eth_ucy(arguments, files)
        return
    joined: Any = nullcontext(arguments.device)
    if started_by_torchrun():
        from drfnet_ros.model.device import under_torchrun

        joined = under_torchrun(arguments.device)
    with joined as device:
        results = _score(arguments, str(device))
        if rank_and_count()[0] != 0:
            return
    summary = results.summary()
    print(as_text(summary))
    options.write_json(arguments.json, summary)
    if arguments.report:
        from drfnet_ros.evaluation.report import report_html

        write_text(arguments.report, report_html(summary, results.misses))


def _evaluate_eth_ucy(arguments: Arguments, files: list[Path]) -> None:
    from drfnet_ros.evaluation import eth_ucy

    if unused := [name for name in _NOT_FOR_ETH_UCY if getattr(arguments, name)]:
        flag = "--" + unused[0].replace("_", "-")
        raise DrfnetError(f"{flag} does not apply to ETH/UCY files, which have their own protocol")
    predictor = options.make_predictor(arguments)
    result = eth_ucy.score(predictor, files)
    print(eth_ucy.as_text(result))
    weights = {"drfnet": {"name": str(predictor.name), "licence": predictor.licence}}
    options.write_json(arguments.json, result | {"weights": weights})


def _score(arguments: Arguments, device: str) -> "Results":
    from drfnet_ros.evaluation.degradation import Degradation
    from drfnet_ros.evaluation.evaluate import Evaluation
    from drfnet_ros.recordings.sources import find_recordings

    paths, reading = find_recordings(arguments.paths), options.read_options(arguments)
    make = partial(options.make_predictor, arguments, device, adapt=not arguments.no_adapt)
    predictor, rival = make(), arguments.against and make(arguments.against)
    faults = Degradation(
        arguments.noise,
        arguments.drop,
        arguments.past_frames,
        arguments.occlude,
        arguments.strip_ids,
    )
    evaluation = Evaluation(predictor, faults, arguments.brief, rival, bool(arguments.report))
    return evaluation.run(paths, reading, arguments.threads, find_recordings(arguments.fit_to))


def _fit_baselines(arguments: Arguments) -> None:
    """Print the baselines' best spreads for some recordings. Each PATH is sampled equally."""
    from drfnet_ros.evaluation.baselines import RULE, STRAIGHT
    from drfnet_ros.evaluation.fit_baselines import LEAST_TRACKS, examples_of, fit_spreads
    from drfnet_ros.recordings.sources import find_recordings

    reading, examples = options.read_options(arguments), []
    for path in arguments.paths:
        examples += examples_of(find_recordings([path]), reading, count=_EXAMPLES_PER_SET)
    spreads = fit_spreads(examples)
    if not spreads.tracks:
        raise DrfnetError(f"nothing to fit to: fewer than {LEAST_TRACKS} pedestrians are tracked")
    print(f"{STRAIGHT}: {spreads.straight}\n{RULE}: {spreads.rule}")
