"""The compiled kernels against plain arithmetic in float64."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import convolve, map_coordinates
from scipy.special import ndtr

from drfnet_ros.forecast import lattice
from drfnet_ros.forecast.grid import Grid, Patches, Window
from drfnet_ros.raster.frame import NODES, U_LIMIT
from drfnet_ros.raster.view import World, draw_view
from support import street, walk

WINDOW = Window(-150, -150, 300, 300)


def random_field(seed, radius=0.6):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 13)
    sigma = np.exp(rng.uniform(-4, 2.3, count))
    prior = np.array(
        [rng.dirichlet(np.ones(count)), *rng.normal(0, 8, (2, count)), sigma], np.float32
    )
    factor = rng.uniform(0.2, 3, (1, 1, NODES**2 * rng.integers(2))).astype(np.float32)
    to_grid = rng.normal(0, 0.05, (1, 2, 3)).astype(np.float32)
    rest = np.float32([radius]), np.zeros((1, 0), np.float32)
    return lattice.Field(np.zeros((1, 2), np.int64), prior[None, None], factor, to_grid, *rest)


def reference(field, step=0):
    weight, x, y, sigma = field.prior[0, step].astype(float)[..., None]
    edges = np.arange(-150, 151)
    mass = (weight * np.diff(ndtr((edges - y) / sigma))).T @ np.diff(ndtr((edges - x) / sigma))
    if field.factor.size:
        points = np.stack([*np.meshgrid(edges[:-1] + 0.5, edges[:-1] + 0.5), np.ones((300, 300))])
        s = np.tensordot(field.to_grid[0], points, 1)
        nodes = (s / np.sqrt(s * s + 1) + U_LIMIT) * (NODES - 1) / (2 * U_LIMIT)
        mass *= map_coordinates(
            field.factor[0, step].reshape(NODES, NODES), nodes[::-1], order=1, mode="nearest"
        )
    return mass / mass.sum()


@given(st.integers(0, 10**6))
def test_masses_match(seed):
    field = random_field(seed)
    boxes = lattice.boxes(field, 1e-9)[0]
    masses = np.zeros(boxes[0, 2] * boxes[0, 3], np.float32)
    lattice.draw_masses(field, np.array([0]), 1e-9, masses)
    np.testing.assert_allclose(
        Patches(boxes, masses).dense().cut(WINDOW).values[0], reference(field), 5e-3, 3e-6
    )


@given(
    st.integers(0, 10**6), st.sampled_from([0.6, 1.0, 1.7]), st.integers(-30, 5), st.integers(1, 45)
)
def test_bodies_match_in_any_window(seed, radius, corner, side):
    field, window = random_field(seed, radius), Window(corner, corner + 3, side, side + 2)
    guarded = np.zeros((3, window.height, window.width), np.float32)
    lattice.add_bodies(field, np.array([0]), 1e-9, window.x, window.y, guarded[1:2])
    reach = np.clip(radius + 1 - np.abs(np.arange(-2, 3)), 0, 1)
    expected = Grid(convolve(reference(field), np.outer(reach, reach))[None], WINDOW.origin_xy_m)
    np.testing.assert_allclose(guarded[1], expected.cut(window).values[0], 5e-3, 1e-5)
    assert not guarded[::2].any()


def test_the_fast_path_scores_as_plain_arithmetic_and_as_training_does(predictor):
    predictor.set_map(street())
    rng, gaps = np.random.default_rng(0), []
    for _ in range(8):
        forecast = walk(predictor, rng.uniform(-4, 4, 2), rng.normal(0, 1, 2))
        field, grid = forecast._fields[0], forecast.position("0")
        queries, _ = predictor.engine._queries(forecast.snapshot)
        world = World(predictor.engine.tiles.pool, *predictor.engine.others(forecast.snapshot)[1:])
        distribution = predictor.engine.network(draw_view(queries, world, torch.tensor([[-1]])))
        for step in (4, 24, 49):
            plain = reference(field, step)
            rows, columns = np.divmod(rng.choice(plain.size, 30, p=plain.ravel()), 300)
            truths_m = (np.c_[columns, rows] - 150 + field.cell[0] + 0.5) / 2
            local_m = torch.tensor(truths_m - forecast.xy_m).float() @ queries.to_local[0].T
            trained = distribution.cell_mass(
                queries.layout, torch.full((30,), step), local_m[None]
            )[0]
            fast = [grid.at(truth_m)[step] for truth_m in truths_m]
            gaps.append(
                np.log(np.maximum([fast, plain[rows, columns], trained], 1e-6)).mean(axis=1)
            )
    fast, plain, trained = np.mean(gaps, axis=0)
    assert fast == pytest.approx(plain, abs=0.01)
    assert fast == pytest.approx(trained, abs=0.03)
