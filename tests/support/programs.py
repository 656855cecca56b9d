"""Random programs of counter operations, for ranks of any kind."""

import random

import pytest

import hashlayer as hl
from hashlayer import _mpi
from support.measure import MODES, expected_balance, expected_report, replay


def check(comm, operations_by_rank, root):
    """Runs this rank's operations, and compares the report with the plain statement's."""
    rank = _mpi.resolve(comm).rank
    report = replay(hl.Counter(comm), operations_by_rank[rank]).aggregate(root)
    if root not in (None, rank):
        assert report is None
        return
    expected = expected_report(operations_by_rank, root)
    assert list(report) == list(expected)
    for name, (values, ranks, counts) in expected.items():
        if "std" in values:
            values["std"] = pytest.approx(values["std"], rel=3e-16, abs=0)
        node = report[name]
        assert (node.stats, node.ranks, node.counts) == (values, ranks, counts)
    balance = {node.name: (node.imbalance, node.top_rank) for node in report.walk()}
    assert balance == expected_balance(operations_by_rank)


def random_program(seed, size):
    draw = random.Random(seed)
    names = [f"{'é' * draw.randrange(12)}{i}" for i in range(draw.randint(1, 8))]
    offset, spread = draw.choice([(0, 2), (0, 2**58), (2**58, 3)])

    def operation():
        modes = draw.sample(MODES, draw.choice([0, 0, 1, 3, 8]))
        value = offset + draw.randint(-spread, spread)
        return draw.choice(["add", "append"]), draw.choice(names), value, modes

    return [[operation() for _ in range(draw.choice([0, 3, 15]))] for _ in range(size)]
