import numpy as np
import pytest

import hashlayer as hl


@pytest.mark.parametrize("dtype", ["int32", "uint8", "float16", "complex64", "bool", "object"])
def test_wrong_dtype_names_both_types_and_the_remedy(dtype):
    with pytest.raises(TypeError, match=f"float32 or float64, not {dtype}.*astype"):
        hl.uniform_hash(np.zeros(3, dtype))


@pytest.mark.parametrize("x", [7, [1, 2], "a", ["a"], range(3), 2**70])
def test_ids_are_sent_to_their_own_module(x):
    with pytest.raises(TypeError, match=r"hashlayer\.ids"):
        hl.uniform_hash(x)


def test_list_that_would_be_cast_is_refused():
    with pytest.raises(TypeError, match="mixes float32 with float64"):
        hl.uniform_hash([np.float32(1), 2.0])


@pytest.mark.parametrize("x", [None, {}, object()])
def test_what_is_no_array(x):
    with pytest.raises(TypeError, match=f"expected an array.*not {type(x).__name__}"):
        hl.uniform_hash(x)


@pytest.mark.parametrize("device", ["", "tpu", "cuda:", "cuda:-1", "cuda0", "cpu\0", "cuda:1x"])
def test_unknown_device(device):
    with pytest.raises(ValueError, match="device must be 'auto', 'cpu', 'cuda' or 'cuda:N'"):
        hl.uniform_hash(1.0, device=device)


def test_arguments_are_held_to_the_signature():
    x = np.zeros(1)
    with pytest.raises(TypeError, match="device must be a str"):
        hl.uniform_hash(x, device=0)
    with pytest.raises(TypeError, match="at most 1 positional"):
        hl.uniform_hash(x, x)
    with pytest.raises(TypeError, match="unexpected keyword argument 'x'"):
        hl.uniform_hash(x=x)
    with pytest.raises(TypeError, match="missing required argument 'x'"):
        hl.uniform_hash()
