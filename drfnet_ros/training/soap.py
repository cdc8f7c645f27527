"""SOAP (Vyas et al., 2024): Adam in the principal axes of each weight matrix's gradients.

A track's features are nearly copies of one another, and the forecast is in their small differences.
Adam scales each weight on its own, and is slow to find those.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM, _SCALE_MEMORY, _AXES_MEMORY = 0.95, 0.99, 0.99
_LONGEST_SIDE = 512  # a longer side keeps its own axes, since finding others would take too long
_EARLY_TURNS, _TURN_EVERY = (10, 20), 40
_LEAST_SCALE = 1e-7  # above the rounding error in a direction that has no gradient


class _Moments:
    """One parameter's running averages, with the parameter seen as a matrix."""

    def __init__(self, parameter: Tensor) -> None:
        self.parameter = parameter
        matrix = parameter.detach().reshape(len(parameter), -1)
        self.mean, self.square = matrix.new_zeros(matrix.shape), matrix.new_zeros(matrix.shape)
        sides = {side: size for side, size in enumerate(matrix.shape) if parameter.ndim > 1}
        self.axes = {
            side: torch.eye(size, device=matrix.device)
            for side, size in sides.items()
            if size <= _LONGEST_SIDE
        }
        self.covariances = {side: torch.zeros_like(axes) for side, axes in self.axes.items()}

    def direction(self) -> Tensor:
        """Take in the parameter's gradient, and return Adam's step for it."""
        assert self.parameter.grad is not None
        gradient = self.parameter.grad.reshape(self.mean.shape)
        for side, covariance in self.covariances.items():
            rows = gradient.T if side else gradient
            covariance.addmm_(rows, rows.T, beta=_AXES_MEMORY)
        for side, axes in self.axes.items():
            gradient = _along(gradient, side, axes)
        self.mean.lerp_(gradient, 1 - _MOMENTUM)
        self.square.lerp_(gradient * gradient, 1 - _SCALE_MEMORY)
        direction = self.mean / (self.square.sqrt() + _LEAST_SCALE)
        for side, axes in self.axes.items():
            direction = _along(direction, side, axes.T)
        return direction.reshape(self.parameter.shape)

    def turn(self) -> None:
        """Find the axes anew, and carry the averages over to them."""
        for side, axes in self.axes.items():
            found = torch.linalg.eigh(self.covariances[side].double().nan_to_num())[1].float()
            overlap = axes.T @ found
            self.mean.copy_(_along(self.mean, side, overlap))
            self.square.copy_(_along(self.square, side, overlap * overlap))
            axes.copy_(found)


def _along(matrix: Tensor, side: int, axes: Tensor) -> Tensor:
    return matrix @ axes if side else axes.T @ matrix


class Soap:
    """`step` changes tensors only in place and reads none back, so a CUDA graph can hold it."""

    def __init__(self, parameters: Iterable[tuple[str, Tensor]], weight_decay: float) -> None:
        self._moments = {name: _Moments(parameter) for name, parameter in parameters}
        self._weight_decay, self._steps = weight_decay, torch.zeros(())
        device = next(iter(self._moments.values())).parameter.device
        self._rate, self._decay = torch.zeros(2, device=device)

    def state(self) -> dict[str, Tensor]:
        """Every tensor that it keeps between steps, by name."""
        tensors = {"steps": self._steps}
        for name, own in self._moments.items():
            tensors |= {f"mean/{name}": own.mean, f"square/{name}": own.square}
            for side, axes in own.axes.items():
                tensors[f"axes{side}/{name}"] = axes
                tensors[f"covariance{side}/{name}"] = own.covariances[side]
        return tensors

    def prepare(self, rate: float) -> None:
        """Call before each step, outside any graph."""
        steps = int(self._steps.add_(1))
        if steps in _EARLY_TURNS or steps % _TURN_EVERY == 0:
            for own in self._moments.values():
                own.turn()
        # The averages start from zero, and this factor undoes that.
        self._rate.fill_(rate * (1 - _SCALE_MEMORY**steps) ** 0.5 / (1 - _MOMENTUM**steps))
        self._decay.fill_(1 - rate * self._weight_decay)

    @torch.no_grad()
    def step(self) -> None:
        for own in self._moments.values():
            if own.parameter.grad is None:
                continue
            if own.parameter.ndim > 1:
                own.parameter.mul_(self._decay)
            own.parameter.sub_(self._rate * own.direction())
