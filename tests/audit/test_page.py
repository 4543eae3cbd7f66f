"""What the audit's page shows of a log in which no job waits, so that all its time-outs lie on one line."""

import pytest

import wattbound
from wattbound.auditing import page

LOG = """JobID|Submit|Start|End|NodeList
1|2024-03-01T08:00:00|2024-03-01T08:00:00|2024-03-01T10:00:00|n[1-3]
2|2024-03-01T08:00:00|2024-03-01T08:00:00|2024-03-01T13:00:00|n4
"""
SITE = """busy_watts = 410
idle_watts = 140
off_watts = 9
boot = { ticks = 240, watts = 260 }
shutdown = { ticks = 30, watts = 150 }
"""


@pytest.fixture
def audit(tmp_path):
    (tmp_path / "jobs.txt").write_text(LOG)
    (tmp_path / "site.toml").write_text(SITE)
    period = {"start": "2024-03-01T08:00", "end": "2024-03-01T13:00"}
    return wattbound.audit(tmp_path / "jobs.txt", hardware=tmp_path / "site.toml", timeout=[0, 5, 240], **period)


def test_the_star_has_its_own_label_and_no_share_of_jobs_is_negative(audit):
    # Three nodes idle for the last 3 h. A time-out of 5 min keeps 97% of what switching off at once saves.
    [axes] = page.trade_off(audit).axes
    [star] = (line for line in axes.lines if line.get_label() == "recommended: 5 min")
    labels = {text.get_text(): text.xy for text in axes.texts}
    assert list(labels) == ["5 min", "4 h"]
    assert labels["5 min"] == tuple(star.get_xydata()[0])
    assert min(tick for tick in axes.get_xticks() if tick >= axes.get_xlim()[0]) == 0


def test_no_price_is_named_where_no_job_waits(audit):
    assert any(sentence.startswith("No job would have waited for a boot, and") for sentence in audit.summary)
