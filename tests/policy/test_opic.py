import pyarrow as pa
import pyarrow.compute as pc
import pytest

from crawltune.policy.opic import as_shares, cash_to_pass


@pytest.mark.parametrize(("outlinks", "unchanged", "passed"), [(3, False, 0.5), (0, False, 0.0), (3, True, 0.0)])
def test_only_a_changed_page_with_links_passes_its_cash(outlinks, unchanged, passed):
    assert cash_to_pass(0.5, outlinks, unchanged) == passed


def test_the_sum_of_shares_does_not_depend_on_their_order():
    amounts = [1e6, *(1 / n for n in range(1, 500)), 1e-30]
    forward, backward = (pc.sum(as_shares(pa.array(order))).as_py() for order in (amounts, amounts[::-1]))
    assert forward == backward
    assert float(forward) == pytest.approx(sum(amounts), rel=1e-12)
