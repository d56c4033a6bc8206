import torch

from ensembles.backbones.base import PLAIN


def test_the_strided_pointwise_convolution_equals_torchs():
    layer, x = PLAIN.conv(4, 8, kernel=1, stride=2), torch.randn(2, 4, 7, 8)
    torch.testing.assert_close(layer(x), torch.conv2d(x, layer.weight, stride=2))
