"""How many of CuPy's functions on numeric arrays have an entry, whose test shows that it stays on a GPU."""

import functools

import numpy as np

from shadowarray._numpy.table import entry_for

# The names that CuPy 14.3 shares with NumPy, but for those that read or write files or text, or take no array.
CUPYS = """
abs absolute add all allclose amax amin angle any append apply_along_axis apply_over_axes arange arccos arccosh arcsin
arcsinh arctan arctan2 arctanh argmax argmin argpartition argsort argwhere around array array_equal array_equiv
array_split asanyarray asarray asarray_chkfinite ascontiguousarray asfortranarray astype atleast_1d atleast_2d
atleast_3d average bincount bitwise_and bitwise_count bitwise_not bitwise_or bitwise_xor broadcast_arrays broadcast_to
cbrt ceil choose clip column_stack compress concatenate conj conjugate convolve copy copysign copyto corrcoef
correlate cos cosh count_nonzero cov cross cumprod cumsum cumulative_prod cumulative_sum deg2rad degrees delete diag
diag_indices_from diagflat diagonal diff digitize divide divmod dot dsplit dstack ediff1d einsum empty empty_like
equal exp exp2 expand_dims expm1 extract eye fabs fill_diagonal fix flatnonzero flip fliplr flipud float_power floor
floor_divide fmax fmin fmod frexp full full_like gcd gradient greater greater_equal heaviside histogram histogram2d
histogramdd hsplit hstack hypot i0 identity imag indices inner interp intersect1d invert isclose iscomplex
iscomplexobj isfinite isfortran isin isinf isnan isneginf isposinf isreal isrealobj ix_ kron lcm ldexp left_shift less
less_equal lexsort linspace log log10 log1p log2 logaddexp logaddexp2 logical_and logical_not logical_or logical_xor
logspace matmul matrix_transpose max maximum may_share_memory mean median meshgrid min minimum mod modf moveaxis
multiply nan_to_num nanargmax nanargmin nancumprod nancumsum nanmax nanmean nanmedian nanmin nanprod nanstd nansum
nanvar negative nextafter nonzero not_equal ones ones_like outer packbits pad partition percentile piecewise place
poly polyadd polyfit polymul polysub polyval positive power prod ptp put put_along_axis putmask quantile rad2deg
radians ravel ravel_multi_index real real_if_close reciprocal remainder repeat require reshape resize right_shift rint
roll rollaxis roots rot90 round searchsorted select setdiff1d setxor1d shape shares_memory sign signbit sin sinc sinh
size sort sort_complex split sqrt square squeeze stack std subtract sum swapaxes take take_along_axis tan tanh
tensordot tile trace transpose trapezoid tri tril tril_indices_from trim_zeros triu triu_indices_from true_divide
trunc union1d unique unique_all unique_counts unique_inverse unique_values unpackbits unravel_index unwrap vander var
vdot vsplit vstack where zeros zeros_like linalg.cholesky linalg.cond linalg.cross linalg.det linalg.eig linalg.eigh
linalg.eigvals linalg.eigvalsh linalg.inv linalg.lstsq linalg.matmul linalg.matrix_power linalg.matrix_rank
linalg.matrix_transpose linalg.norm linalg.pinv linalg.qr linalg.slogdet linalg.solve linalg.svd linalg.tensordot
linalg.tensorinv linalg.tensorsolve fft.fft fft.fft2 fft.fftfreq fft.fftn fft.fftshift fft.hfft fft.ifft fft.ifft2
fft.ifftn fft.ifftshift fft.ihfft fft.irfft fft.irfft2 fft.irfftn fft.rfft fft.rfft2 fft.rfftfreq fft.rfftn
"""
THROUGH_THE_HOST = """
apply_along_axis apply_over_axes array_equiv asarray_chkfinite diag_indices_from fix i0 logspace piecewise poly polymul
require roots tril_indices_from triu_indices_from linalg.tensorsolve
"""


def test_nine_in_ten_need_no_trip_through_the_host():
    functions = {
        name: functools.reduce(lambda x, y: getattr(x, y, None), name.split("."), np)
        for name in CUPYS.split()
    }
    rest = {name for name, function in functions.items() if function and entry_for(function) is None}
    assert rest <= set(THROUGH_THE_HOST.split())
    assert len(rest) < 0.1 * len(functions)
