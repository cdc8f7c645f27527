import torch

from drfnet_ros.training.soap import Soap


def problem():
    """A regression whose answer lies in the small differences between nearly equal inputs."""
    torch.manual_seed(0)
    inputs = torch.randn(512, 1) + 0.01 * torch.randn(512, 12)
    inputs[:, -1] = 0
    layer = torch.nn.Linear(12, 3)
    wanted = 10 * (inputs[:, :3] - inputs[:, 3:6])

    def loss(count=32):
        rows = torch.randperm(512)[:count]
        return (layer(inputs[rows]) - wanted[rows]).abs().mean()

    return layer, loss


def fitted():
    layer, loss = problem()
    soap = Soap(layer.named_parameters(), weight_decay=0)
    for step in range(1000):
        layer.zero_grad()
        loss().backward()
        soap.prepare(0.05 * (1 - step / 1000))
        soap.step()
    return layer, loss(512).item()


def test_it_finds_differences_that_adam_is_slow_to():
    layer, loss = problem()
    adam = torch.optim.Adam(layer.parameters())
    for step in range(1000):
        adam.zero_grad()
        loss().backward()
        adam.param_groups[0]["lr"] = 0.05 * (1 - step / 1000)
        adam.step()
    assert fitted()[1] < 0.5 * loss(512).item()


def test_an_input_that_the_data_lacks_keeps_its_weights():
    """Or fine-tuning at a site with no lights would scramble what was learnt about lights."""
    torch.testing.assert_close(
        fitted()[0].weight[:, -1], problem()[0].weight[:, -1], atol=1e-3, rtol=0
    )
