"""hashlayer.torch.bucket. test_positions.py compiles it, in one graph with the other operators."""

import pytest

import hashlayer as hl
from hashlayer import reference

pytestmark = pytest.mark.heavy


@pytest.fixture
def torch():
    return pytest.importorskip("torch")


@pytest.mark.parametrize("salt", ["v1", -(2**70)])
def test_buckets_match_the_reference(torch, salt):
    ids = torch.arange(-3, 3, dtype=torch.int32).view(2, 3).T
    expected = [[reference.ids.bucket(n, 2**40, salt=salt) for n in row] for row in ids.tolist()]
    assert hl.torch.bucket(ids, 2**40, salt=salt).tolist() == expected
    assert torch.vmap(lambda row: hl.torch.bucket(row, 2**40, salt=salt))(ids).tolist() == expected


def test_mistakes_are_refused(torch):
    for device in "cpu", "meta":
        with pytest.raises(TypeError, match="integers"):
            hl.torch.bucket(torch.zeros(3, device=device), 10, salt="v1")
    for buckets in 0, 2**40 + 1:
        with pytest.raises(ValueError, match="buckets must be"):
            hl.torch.bucket(torch.arange(3), buckets, salt="v1")
    with pytest.raises(ValueError, match="salt must not contain"):
        hl.torch.bucket(torch.arange(3), 10, salt="a:b")
    with pytest.raises(TypeError, match="salt must be"):
        hl.torch.bucket(torch.arange(3), 10, salt=1.5)
