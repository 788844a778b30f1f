"""Every function of the Array API standard, with broadcasting and promotion, against NumPy."""

import inspect

import numpy
import pytest
from arrays import ALL, FLOATS, INTEGERS
from hypothesis import given
from hypothesis import strategies as st
from standard_cases import CASES

import tenon

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# The main namespace of version 2025.12.
STANDARD = """
    abs acos acosh add all any arange argmax argmin argsort asarray asin asinh astype atan atan2
    atanh bitwise_and bitwise_invert bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor
    broadcast_arrays broadcast_shapes broadcast_to can_cast ceil clip concat conj copysign cos cosh
    count_nonzero cumulative_prod cumulative_sum diff divide empty empty_like equal exp expand_dims
    expm1 eye finfo flip floor floor_divide from_dlpack full full_like greater greater_equal hypot
    iinfo imag isdtype isfinite isin isinf isnan less less_equal linspace log log10 log1p log2
    logaddexp logical_and logical_not logical_or logical_xor matmul matrix_transpose max maximum
    mean meshgrid min minimum moveaxis multiply negative nextafter nonzero not_equal ones ones_like
    permute_dims positive pow prod real reciprocal remainder repeat reshape result_type roll round
    searchsorted sign signbit sin sinh sort sqrt square squeeze stack std subtract sum take
    take_along_axis tan tanh tensordot tile tril triu trunc unique_all unique_counts unique_inverse
    unique_values unstack var vecdot where zeros zeros_like
"""


@pytest.mark.parametrize("name", STANDARD.split())
@given(data=st.data())
def test_function_agrees_with_numpy(name: str, data: st.DataObject) -> None:
    CASES[name](name, data.draw)


def test_every_function_has_a_signature_and_a_docstring() -> None:
    for name in STANDARD.split():
        function = getattr(tenon, name)
        assert inspect.signature(function).parameters and function.__doc__, name


@pytest.mark.parametrize("first", ALL)
def test_every_pair_of_dtypes_promotes_as_in_numpy_or_across_kinds_as_in_pytorch(
    first: str,
) -> None:
    for second in ALL:
        a, b = tenon.ones(2, dtype=first), tenon.ones((), dtype=second)
        floats = [name for name in (first, second) if name in FLOATS]
        expected = floats[0] if len(floats) == 1 else numpy.result_type(first, second).name
        if expected in FLOATS and not floats:  # uint64 and a signed integer
            for function in (tenon.multiply, tenon.result_type):
                with pytest.raises(TypeError, match="no dtype holds"):
                    function(a, b)
        else:
            assert (a * b).dtype.name == tenon.result_type(a, b).name == expected
    for number, default in ((True, "bool"), (2, "int64"), (2.5, "float32")):
        yields = first in FLOATS or number is True or (number == 2 and first != "bool")
        assert (number * a).dtype is tenon.result_type(a, number)
        assert (a * number).dtype.name == (first if yields else default)


def test_the_namespace_describes_itself() -> None:
    info = tenon.__array_namespace_info__()
    assert tenon.ones(1).__array_namespace__(api_version="2023.12") is tenon
    assert set(info.dtypes()) == set(ALL) and set(info.dtypes(kind="integral")) == set(INTEGERS)
    assert info.default_dtypes()["real floating"] is tenon.ones(1).dtype
    assert info.default_device() is tenon.ones(1).device in info.devices()
    assert tenon.ones([1] * info.capabilities()["max dimensions"]).ndim == 16
    assert (tenon.e, tenon.pi, tenon.inf, tenon.newaxis) == (numpy.e, numpy.pi, numpy.inf, None)
