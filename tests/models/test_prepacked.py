import torch

from sightcheck.models.prepacked import Prepacked


def test_prepacked_layers_give_the_same_numbers():
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(64, 96), torch.nn.Linear(96, 8, bias=False)).bfloat16()
    network.device, network.dtype = torch.device("cpu"), torch.bfloat16
    inputs = torch.randn(2, 33, 64).bfloat16()
    with torch.no_grad():
        plain = network(inputs)
        with Prepacked(network):
            torch.testing.assert_close(network(inputs), plain)
