import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from drfnet_ros import DrfnetError, Predictor, decode_forecast, decode_mixtures, decode_pedestrians
from drfnet_ros.messages import wire
from drfnet_ros.model.checkpoint import load_checkpoint, read_tensors
from drfnet_ros.model.weights_file import SHIPPED
from support import ROOT, eagerly, street, walk

# These files must never be made anew: they stand for what users have kept.
STORED = ROOT / "test" / "stored"


@pytest.mark.parametrize(
    ("name", "licence"), [("realtime", "CC-BY-NC-SA-4.0"), ("open", "Apache-2.0")]
)
def test_shipped_weights_are_small_trained_and_licensed(name, licence):
    checkpoint = load_checkpoint(name)
    assert (checkpoint.licence, checkpoint.network.config.head) == (licence, "drf")
    assert checkpoint.trained_samples > 10**6
    assert SHIPPED[name].stat().st_size < 5e6


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"trained_samples": "0"}, "untrained"),
        ({"format_version": "99"}, "upgrade drfnet_ros"),
        ({"config": '{"hidden": 7}'}, "corrupt"),
        ({"config": '{"hidden": 1000000000}'}, "corrupt"),
        ({"config": "[]"}, "corrupt"),
    ],
)
def test_a_bad_checkpoint_is_named(tmp_path, change, cause):
    tensors, notes = read_tensors(SHIPPED["open"])
    save_file(tensors, tmp_path / "bad.safetensors", notes | change)
    with pytest.raises(DrfnetError, match=f"bad.safetensors.*{cause}"):
        Predictor(weights=tmp_path / "bad.safetensors")


def test_pickles_short_files_and_missing_files_are_refused(tmp_path):
    torch.save({"a": torch.zeros(1)}, tmp_path / "pickle.pt")
    (tmp_path / "short").write_bytes(SHIPPED["open"].read_bytes()[:50_000])
    for name in ("pickle.pt", "short", "missing"):
        with pytest.raises(DrfnetError, match=f"{name} is not a readable safetensors"):
            load_checkpoint(tmp_path / name)


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_stored_checkpoint_gives_what_its_own_release_gave(version):
    weights = STORED / f"version_{version}.safetensors"
    predictor = Predictor(street(), weights=weights, device="cpu")
    forecast = walk(predictor, [(-4.1, -1.3), (1.2, -0.9)], [(1.3, 0.1), (0, 0.4)])
    eager, expected = (
        eagerly(predictor, forecast.snapshot),
        np.load(STORED / f"expected_{version}.npz"),
    )
    prior = eager.field.prior.copy()
    prior[:, :, 0] /= prior[:, :, 0].sum(axis=2, keepdims=True)
    np.testing.assert_allclose(prior, expected["prior"], 1e-3, 1e-4)
    np.testing.assert_allclose(eager.distribution.factor()[:, ::7], expected["factor"], 5e-3)


def test_stored_messages_decode_as_in_their_own_release():
    merged = wire.decode((STORED / "forecast_1.cdr").read_bytes(), wire.OCCUPANCY_FORECAST)
    each = wire.decode((STORED / "pedestrians_1.cdr").read_bytes(), wire.PEDESTRIAN_FORECASTS)
    grids = {
        "occupancy": decode_forecast(merged),
        "position": decode_pedestrians(each)["1"].position(),
    }
    expected = np.load(STORED / "expected_1.npz")
    for name, grid in grids.items():
        np.testing.assert_allclose(grid.values, expected[name], 1e-6)
        assert (grid.origin_xy_m == expected[f"{name}_origin"]).all()


def test_stored_paths_and_mixtures_decode_as_in_their_own_release():
    expected = np.load(STORED / "expected_3.npz")
    raw = (STORED / "mixtures_1.cdr").read_bytes()
    mixtures = decode_mixtures(wire.decode(raw, wire.PEDESTRIAN_MIXTURES))
    assert (mixtures.components == expected["components"]).all()
    assert (mixtures.xy_m == expected["xy_m"]).all()
    paths = wire.decode((STORED / "paths_1.cdr").read_bytes(), wire.PEDESTRIAN_PATHS).pedestrians[1]
    xy_m = np.stack([paths.x, paths.y], axis=1).reshape(3, -1, 2)
    assert (xy_m == expected["paths_m"]).all()
    np.testing.assert_allclose(paths.weights, expected["weights"], 1e-6)


def test_a_stored_checkpoint_keeps_its_origin():
    checkpoint = load_checkpoint(STORED / "version_3.safetensors")
    assert (checkpoint.parent, checkpoint.data) == ("version_2.safetensors", ("a", "b"))
