"""What a tracker makes of the true motion."""

from collections.abc import Iterator, Sequence

import numpy as np

from drfnet_ros.scene.objects import Objects


def tracked(truth: Sequence[Objects], rng: np.random.Generator) -> Iterator[Objects]:
    """Drifting and jittering positions, missed frames, changed ids and useless headings."""
    level_m = np.exp(rng.uniform(np.log(0.04), np.log(0.7)))
    memory_s, miss_share = rng.uniform(0.5, 8), rng.uniform(0, 0.15)
    jitter_share = rng.uniform(0.1, 0.7)
    errors: dict[str, tuple[np.ndarray, np.ndarray, int]] = {}
    before_s = -np.inf
    for objects in truth:
        gap_s, before_s = objects.stamp_s - before_s, objects.stamp_s
        keep = np.exp(-gap_s / memory_s)
        ids, xy_m = [], objects.xy_m.copy()
        for row, name in enumerate(objects.ids):
            if name not in errors:
                # A camera is far less sure of range than of bearing.
                shape = rng.normal(0, 0.6 * level_m, (2, 2)) * np.exp(rng.normal(0, 0.4))
                errors[name] = shape, rng.normal(0, 1, 2), 0
            shape, drift, generation = errors[name]
            drift = keep * drift + np.sqrt(1 - keep**2) * rng.normal(0, 1, 2)
            generation += rng.random() < 0.02 * min(gap_s, 1)
            errors[name] = shape, drift, generation
            xy_m[row] += shape @ (drift + jitter_share * rng.standard_t(5, 2))
            ids.append(f"{name}.{generation}")
        seen = np.flatnonzero(rng.random(len(ids)) > miss_share)
        yield Objects(
            objects.stamp_s,
            [ids[row] for row in seen],
            objects.kinds[seen],
            xy_m[seen],
            rng.uniform(-np.pi, np.pi, len(seen)),
            objects.size_m[seen],
        )
