import pytest
import torch

from sightcheck.models import prepacked
from sightcheck.models.local.int8 import Int8Linear
from sightcheck.models.prepacked import Prepacked
from sightcheck.models.weights import cpu_has


@pytest.fixture(autouse=True)
def amd(monkeypatch):
    monkeypatch.setattr(prepacked, "cpu_has", lambda *words: True)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float32])
def test_prepacked_layers_give_the_same_numbers(dtype):
    torch.manual_seed(0)
    network = torch.nn.Sequential(torch.nn.Linear(64, 96), torch.nn.Linear(96, 8, bias=False)).to(dtype)
    network.device, network.dtype = torch.device("cpu"), dtype
    inputs = torch.randn(2, 33, 64).to(dtype)
    with torch.no_grad():
        plain = network(inputs)
        with Prepacked(network):
            torch.testing.assert_close(network(inputs), plain)


@pytest.mark.parametrize(
    "options", [{}, {"is_causal": True}, {"attn_mask": torch.eye(300, dtype=torch.bool)}]
)
def test_attention_gives_the_same_numbers(options):
    torch.manual_seed(0)
    network = torch.nn.Module()
    network.device, network.dtype = torch.device("cpu"), torch.float32
    inputs = torch.randn(3, 2, 300, 4, 8).transpose(2, 3).unbind()
    plain = torch.nn.functional.scaled_dot_product_attention(*inputs, scale=0.3, **options)
    with Prepacked(network):
        rerouted = torch.nn.functional.scaled_dot_product_attention(*inputs, scale=0.3, **options)
    torch.testing.assert_close(rerouted, plain)


@pytest.mark.skipif(not cpu_has("avx512_vnni", "avx_vnni"), reason="needs VNNI")
def test_int8_bears_outsized_channels_and_keeps_tokens_apart():
    torch.manual_seed(0)
    sizes = torch.ones(128).index_fill(0, torch.tensor([3, 70]), 300)
    weight, bias = torch.randn(40, 128) / sizes, torch.randn(40)
    example, inputs = torch.randn(2, 50, 128) * sizes
    inputs[0] *= 1000
    example[:, 9] = 0  # as after an activation that this picture left off
    layer, exact = Int8Linear(weight, bias, example), inputs @ weight.T + bias
    assert ((layer(inputs) - exact).norm(dim=1) / exact.norm(dim=1)).max() < 0.15
    torch.testing.assert_close(layer(inputs[1:]), layer(inputs)[1:])
    assert layer(torch.full((1, 128), torch.nan)).isnan().all()
