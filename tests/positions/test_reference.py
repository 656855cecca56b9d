"""The plain twins of rand and dropout, against the vectors."""

import numpy as np
import pytest

from hashlayer import reference
from support import load_vectors


@pytest.mark.parametrize("case", load_vectors("positions.json")["rows"], ids=lambda c: c["row"])
def test_the_vectors(case):
    first, leading = case["first"], (1,) * (len(case["first"]) - 1)
    site = {"name": "site", "seed": 3, "step": case["step"], "index": first}
    assert reference.position_row(case["step"], first[:-1]) == case["row"]
    assert reference.rand((*leading, 4), **site).ravel().tolist() == case["rand"]
    dropped = reference.dropout(np.ones((*leading, 40), "float32"), 0.3, **site).ravel()
    assert dropped.tolist() == [np.float32(1 / 0.7) * int(bit) for bit in case["kept"]]
