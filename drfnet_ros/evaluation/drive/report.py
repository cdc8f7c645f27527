"""The closed loop's figures as text, and as one HTML page that needs nothing else."""

import base64
from html import escape
from typing import Any

from drfnet_ros.evaluation.charts import chart
from drfnet_ros.evaluation.drive.methods import BLIND, CONSTANT_VELOCITY
from drfnet_ros.evaluation.drive.planner import NEAR_M
from drfnet_ros.evaluation.page import colour_key, html_table, page
from drfnet_ros.evaluation.table import aligned

_CHANCES = {"by_step": "risk.by_step", "overall": "risk.overall"}


def as_text(summary: dict[str, Any]) -> str:
    blocks = ["\n".join([title, *aligned(rows)]) for title, rows in _tables(summary)]
    return "\n\n".join([_introduction(summary), *blocks, *_remarks(summary)])


def report_html(summary: dict[str, Any], gif: bytes) -> str:
    curves = {
        name: ([100 * extra for extra in one["curve"]["extra_time"]], one["curve"]["near_passes"])
        for name, one in summary["methods"].items()
        if name != BLIND
    }
    most = summary["methods"][BLIND]["near_passes"]
    compared = [100 * summary["extra_time"]] * 2, [0, most]
    body = [
        f"<h1>Driving through crowds</h1><p>{escape(_introduction(summary))}</p>",
        *(f'<p class="remark">{escape(line)}</p>' for line in _remarks(summary)),
        '<figure><img alt="A robot crosses a crowd without forecasts, and with them"'
        f' src="data:image/gif;base64,{base64.b64encode(gif).decode()}"><figcaption>The drive on'
        " which forecasts helped most. Orange is where people may be in the next 2.5 s, and red is"
        " a near pass.</figcaption></figure>",
        f'<h2>Safety against time</h2>{colour_key(curves)}<div class="grid">',
        chart(
            "Near passes as the weight rises", "% more time than driving blind", curves, compared
        ),
        "</div>",
        *(html_table(*table) for table in _tables(summary)),
    ]
    if calibration := _calibration(summary):
        lines = {name: (bins["stated"], bins["happened"]) for name, bins in calibration.items()}
        reliability = chart("How often it happened", "stated chance", lines, ([0, 1], [0, 1]))
        body.append(f'{colour_key(lines)}<div class="grid">{reliability}</div>')
    return page("Driving through crowds", body)


def _introduction(summary: dict[str, Any]) -> str:
    return (
        f"{summary['drives']} drives in {len(summary['recordings'])} recordings take"
        f" {summary['blind_seconds']:.1f} s each when driving blind. "
        f"A near pass is under {NEAR_M} m between centres."
    )


def _calibration(summary: dict[str, Any]) -> dict[str, Any]:
    return {_CHANCES[name]: bins for name, bins in summary["calibration"].items() if bins["count"]}


def _tables(summary: dict[str, Any]) -> list[tuple[str, list[list[str]]]]:
    def shown(value: float | None, interval: list[float] | None, digits: int) -> list[str]:
        low, high = (f"{end:.{digits}f}" for end in interval or (0, 0))
        return [
            "-" if value is None else f"{value:.{digits}f}",
            f"{low} to {high}" if interval else "-",
        ]

    methods = summary["methods"]
    compared = [["The planner knows", "near passes", "95% interval", "ratio", "95% interval"]]
    compared += [
        [
            name,
            *shown(one["near_passes"], one["near_passes_interval"], 0),
            *shown(one["ratio"], one["ratio_interval"], 2),
        ]
        for name, one in methods.items()
    ]
    curves = {name: one["curve"] for name, one in methods.items() if name != BLIND}
    swept = [["Weight", *(f"{weight:g}" for weight in curves[CONSTANT_VELOCITY]["weight"][1:])]]
    for name, curve in curves.items():
        points = zip(curve["near_passes"][1:], curve["extra_time"][1:], strict=True)
        swept.append([name, *(f"{passes} {extra:+4.0%}" for passes, extra in points)])
    tables = [
        (
            f"At {summary['extra_time']:.0%} more time to the goal, and as a ratio to"
            f" {CONSTANT_VELOCITY}",
            compared,
        ),
        ("Near passes and extra time at each weight", swept),
    ]
    if sets := summary["sets"]:
        rows = [["", "drives", *methods]]
        for name, own in sets.items():
            counts = (f"{one['near_passes']:.0f}" for one in own["methods"].values())
            rows.append([name, str(own["drives"]), *counts])
        tables.append(("Near passes in each folder, with that much more time there", rows))
    for name, bins in _calibration(summary).items():
        rows = [[key, *(f"{value:.2f}" for value in bins[key])] for key in ("stated", "happened")]
        tables.append((f"Calibration of {name}", [*rows, ["count", *map(str, bins["count"])]]))
    return tables


def _remarks(summary: dict[str, Any]) -> list[str]:
    remarks = list(summary["remarks"])
    for name, one in summary["methods"].items():
        if name != BLIND and max(one["curve"]["extra_time"]) < summary["extra_time"]:
            remarks.append(f"`{name}` never needed that much time: it is shown at its top weight.")
        if stuck := max(one["curve"]["not_arrived"]):
            remarks.append(f"With `{name}`, up to {stuck} drives at a weight ran out of time.")
    return remarks
