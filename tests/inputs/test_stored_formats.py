"""Each sample is a real campaign, less its worker, and its table as the release of then gave it."""

import io
from pathlib import Path

import pandas as pd
import pytest

from heptare.core.records import RECORD_FORMAT
from heptare.core.spec import CAMPAIGN_FORMAT

SAMPLES = Path(__file__).parent.parent / "samples"


@pytest.mark.parametrize("version", range(1, max(CAMPAIGN_FORMAT, RECORD_FORMAT) + 1))
def test_a_stored_campaign_opens_whole(site, version):
    site.out = SAMPLES / f"format-{version}"
    then = pd.read_csv(site.out.with_suffix(".csv"))
    now = pd.read_csv(io.StringIO(site.heptare("analyze", site.out, "--format", "csv").stdout))
    pd.testing.assert_frame_equal(now[then.columns], then)
    assert site.status().startswith("6 of 6 blocks done")
