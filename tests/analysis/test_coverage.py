import pytest

from coverage_study import FAILS, HOLDS, coverage


@pytest.mark.full  # It simulates thousands of campaigns.
@pytest.mark.parametrize("name", HOLDS)
def test_the_interval_covers_the_truth_in_93_to_97_of_100_campaigns(name):
    assert 0.93 <= coverage(HOLDS[name], 1000, seed=7) <= 0.97


def test_the_study_can_tell_when_an_interval_does_not_hold():
    assert coverage(FAILS["rare spikes"], 200) < 0.5
