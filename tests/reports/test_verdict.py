import numpy as np
import pytest
from scipy.stats import ttest_1samp

from nearkin_common.outputs import plain
from nearkin_common.verdict import Verdict


@pytest.mark.parametrize(("shift", "outcome"), [(0.2, "win"), (0.05, "tie"), (-0.2, "loss")])
def test_the_interval_is_that_of_a_paired_t_test(shift, outcome):
    gains = np.random.default_rng(0).normal(size=400)
    gains += shift - gains.mean()
    verdict = Verdict.of("guessing", gains, np.arange(400))
    assert verdict.outcome == outcome
    expected = ttest_1samp(gains, 0).confidence_interval()
    assert (verdict.lead.low, verdict.lead.high) == pytest.approx(expected, abs=0.01)
    again = Verdict.of("guessing", np.tile(gains, 9), np.tile(np.arange(400), 9))
    assert vars(again.lead) == pytest.approx(vars(verdict.lead))  # it brings no new evidence


def test_a_few_lucky_tests_are_no_win():
    assert Verdict.of("guessing", np.ones(300), np.arange(300) % 3).outcome == "unknown"


def test_numbers_are_written_as_people_write_them():
    numbers = [5_007_200.0, 0.00005, 0.1 + 0.2, -3.0, 0.0, 9780306406157.0, 1e30]
    assert " ".join(map(plain, numbers)) == "5007200 0.00005 0.3 -3 0 9780306406157 1e+30"
