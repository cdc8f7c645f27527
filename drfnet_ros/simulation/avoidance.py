"""Avoiding others in good time. JuPedSim's people react only to someone already beside them."""

import numpy as np

_FORESIGHT_S = 2.5
_KEEP_RIGHT_M = 0.08  # settles which side two people pass on when they meet head-on


def urges(
    xy_m: np.ndarray, velocity_mps: np.ndarray, parties: np.ndarray, comfort_m: float
) -> np.ndarray:
    """How strongly each of n people wants to speed up (real part) and to move left (imaginary).

    Each foresees their nearest approach to everyone of another party, and tries to widen it to
    `comfort_m`. Positions and velocities are x + iy.
    """
    heading = np.exp(-1j * np.angle(velocity_mps))[:, None]
    apart_m = (xy_m[:, None] - xy_m) * heading
    parting_mps = (velocity_mps[:, None] - velocity_mps) * heading
    nearest_s = -(apart_m * parting_mps.conj()).real / (abs(parting_mps) ** 2 + 0.01)
    miss_m = apart_m + nearest_s * parting_mps - 1j * _KEEP_RIGHT_M
    urge = (1 - abs(miss_m) / comfort_m).clip(min=0) * np.exp(-abs(nearest_s) / _FORESIGHT_S)
    urge *= (nearest_s > 0) & (parties[:, None] != parties)
    return (urge * np.exp(1j * np.angle(miss_m))).sum(axis=1)
