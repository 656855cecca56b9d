"""BatchSampler, and permutations of tensors."""

import pickle

import pytest

import hashlayer as hl
from hashlayer import reference
from support import load_vectors

pytestmark = pytest.mark.heavy


@pytest.fixture(autouse=True)
def torch():
    return pytest.importorskip("torch")


def test_the_second_epoch_of_seed_0_is_the_order_in_the_vectors():
    (case,) = [row for row in load_vectors("permutation.json")["rows"] if row["seed"] == "0:1"]
    assert list(hl.torch.BatchSampler(10, 4, 4, start=2)) == [case["first"][:4], case["first"][4:8]]


def test_each_rank_gets_the_references_samples():
    for rank in range(3):
        place = {"seed": "s", "rank": rank, "world_size": 3}
        assert list(hl.torch.BatchSampler(20, 6, 8, **place)) == [
            reference.batch(20, 6, step, **place) for step in range(8)
        ]


@pytest.mark.parametrize("world_size", [1, 2, 4, 8])
@pytest.mark.parametrize("start", [0, 3, 7, 9])
def test_it_resumes_from_a_step_on_any_number_of_ranks(world_size, start):
    ranks = [
        hl.torch.BatchSampler(30, 8, 9, rank=rank, world_size=world_size, start=start)
        for rank in range(world_size)
    ]
    joined = [
        [sample for share in shares for sample in share] for shares in zip(*ranks, strict=True)
    ]
    assert joined == list(hl.torch.BatchSampler(30, 8, 9))[start:]
    assert len(ranks[0]) == 9 - start


def test_an_epoch_repeats_no_sample_and_the_next_drops_others(torch):
    batches = torch.tensor(list(hl.torch.BatchSampler(103, 10, 20))).reshape(2, 100)
    first, second = (set(epoch) for epoch in batches.tolist())
    assert len(first) == len(second) == 100 and first != second


def test_a_late_step_of_a_huge_data_set_comes_at_once():
    step = 2**62
    assert list(hl.torch.BatchSampler(2**63, 4, step + 1, start=step)) == [
        reference.batch(2**63, 4, step)
    ]


def test_a_data_loader_takes_it_and_can_run_twice(torch):
    sampler = pickle.loads(pickle.dumps(hl.torch.BatchSampler(10, 4, 5)))
    loader = torch.utils.data.DataLoader(range(100, 110), batch_sampler=sampler)
    expected = [reference.batch(10, 4, step) for step in range(5)]
    assert [(batch - 100).tolist() for batch in (*loader, *loader)] == 2 * expected


@pytest.mark.parametrize(
    ("change", "kind", "message"),
    [
        ({"world_size": 3}, ValueError, "3 ranks cannot share a global_batch of 4"),
        ({"world_size": 0}, ValueError, "world_size must be from 1"),
        ({"rank": 1}, ValueError, "rank must be from 0 to world_size - 1, which is 0, not 1"),
        ({"rank": -1}, ValueError, "rank must be from 0"),
        ({"global_batch": 11}, ValueError, "at most n, 10"),
        ({"global_batch": 0}, ValueError, "global_batch must be from 1"),
        ({"n": 0}, ValueError, "n must be from 1"),
        ({"n": range(10)}, TypeError, "n must be an int"),
        ({"steps": -1}, ValueError, "steps must be from 0"),
        ({"steps": 5.0}, TypeError, "steps must be an int"),
        ({"start": 6}, ValueError, "start must be from 0 to steps, which is 5"),
        ({"seed": 0.5}, TypeError, "seed must be"),
    ],
)
def test_a_mistake_is_named(change, kind, message):
    with pytest.raises(kind, match=message):
        hl.torch.BatchSampler(**{"n": 10, "global_batch": 4, "steps": 5} | change)


def test_a_tensor_of_positions_gives_a_tensor(torch):
    p, positions = hl.Permutation(50, 7), torch.arange(6, dtype=torch.int32).reshape(2, 3).T
    values = p[positions]
    assert values.dtype == torch.int64
    assert values.flatten().tolist() == reference.permutation(50, 7, positions.flatten()).tolist()
    assert torch.equal(p.inverse(values), positions.long())
