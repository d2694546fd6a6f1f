import math

import pytest
import torch

from resight.networks.bilinear import ChannelFusion
from resight.networks.weights import build_network
from resight.recipes.files import resolve_recipe


@pytest.mark.parametrize("residual", [False, True])
def test_channel_fusion_matches_a_loop_over_its_equations(residual):
    torch.manual_seed(0)
    channels, positions = 5, 4 * 3
    block, batch = ChannelFusion(channels, residual).eval(), torch.randn(2, channels, 4, 3)
    with torch.no_grad():
        found = block(batch.contiguous(memory_format=torch.channels_last))
        for image, output in zip(batch, found, strict=True):
            initial, x1, x2 = (
                x.reshape(channels, positions)
                for x in (image, block.near(image[None]), block.wide(image[None]))
            )
            bilinear = sum(torch.outer(x1[:, n], x2[:, n]) for n in range(positions)) / math.sqrt(positions)
            for i in range(channels):
                total = sum(math.exp(value) for value in bilinear[i])
                fused = sum(math.exp(bilinear[i, j]) / total * initial[j] for j in range(channels))
                torch.testing.assert_close(
                    output[i].flatten(), initial[i] + 0.1 * fused if residual else fused
                )


@pytest.mark.parametrize(
    ("bottleneck", "millions"), [("plain", 23.5), ("depthwise", 16.4), ("bilinear", 16.5)]
)
def test_the_backbones_size_and_map(bottleneck, millions):
    network = build_network(resolve_recipe("bilinear-p2g", {"network.bottleneck": bottleneck}).network, False)
    assert network.trunk(torch.zeros(2, 3, 256, 128)).shape == (2, 2048, 16, 8)
    assert round(sum(p.numel() for p in network.trunk.parameters()) / 1e6, 1) == millions
    assert [(16 * top, 16 * end) for top, end in network.spans] == [(0, 16), (0, 8), (4, 12), (8, 16)]


def test_the_block_takes_a_stride_on_a_map_of_odd_size():
    overrides = {"network.backbone": "resnet26", "network.bottleneck": "bilinear"}
    network = build_network(resolve_recipe("mgn", overrides).network, pretrained=False)
    assert network.branches[0](torch.zeros(2, 1024, 7, 3)).shape == (2, 2048, 4, 2)
