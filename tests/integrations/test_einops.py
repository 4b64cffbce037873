import einops
import einops.array_api
import pytest

import shadowarray as xp
from tests.comparing import assert_same, ours, sample


@pytest.mark.parametrize(
    "expression",
    [
        "ops.rearrange(x, 'b (h p) w -> (b p) w h', p=2)",
        "ops.rearrange([x, x], 'n b h w -> b h (w n)')",
        *(f"ops.reduce(x, 'b (h 2) w -> w h', {name!r})" for name in ("mean", "sum", "max", "min", "prod")),
        "ops.reduce(x > 0, 'b h w -> b', 'any')",
        "ops.repeat(x, 'b h w -> b (h 2) w c', c=3)",
        "ops.pack([x, x[:, 0]], 'b * w')[0]",
        "ops.unpack(x, [[], [3]], 'b * w')",
        "einops.einsum(x, x, 'b h w, b k w -> b h k')",
    ],
)
@pytest.mark.parametrize("ops", [einops, einops.array_api], ids=["plain", "array_api"])
def test_keeps_our_type_and_equals_numpy(expression, ops):
    values = sample((2, 4, 3))
    found, expected = (
        eval(expression, {"einops": einops, "ops": ops, "x": x}) for x in (ours(values), values)
    )
    assert_same(found, expected)


def test_a_chain_is_one_kernel(fusing_device):
    def pooled(x):
        return einops.reduce(einops.rearrange(x * 2, "h w c -> c h w"), "c (h 2) (w 2) -> c h w", "mean")

    values = sample((4, 6, 3))
    x = ours(values)
    with xp.profile() as work:
        found = pooled(x)
        xp.evaluate(found)
    assert (work.kernels, work.fallbacks) == (1, 0)
    assert_same(einops.asnumpy(found).shape, (3, 2, 3))
    assert_same(found, pooled(values))
