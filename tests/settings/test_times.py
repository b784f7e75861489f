from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from autograder.settings.times import LatePolicy, UnclearTime, read_due_date, read_time

BERLIN = ZoneInfo("Europe/Berlin")


@pytest.mark.parametrize(
    ("text", "exchange_zone", "in_utc"),
    [
        ("2027-02-03 23:50:00.000000 UTC", None, "2027-02-03 23:50"),
        ("2027-02-03 23:50:00.000000 PST", "America/Los_Angeles", "2027-02-04 07:50"),
        ("2027-02-03 23:50:00.000000 PST", "Asia/Manila", "2027-02-03 15:50"),
        ("2027-07-03 23:50:00.000000 CEST", None, "2027-07-03 21:50"),
        ("2027-02-03 23:50:00.000000 JST", None, "2027-02-03 14:50"),
        ("2027-02-03 23:50:00.000000 +08", None, "2027-02-03 15:50"),
        ("2027-02-03 23:50:00.000000 -0330", None, "2027-02-04 03:20"),
        ("2027-10-31 02:30:00.000000 CEST", None, "2027-10-31 00:30"),
        ("2027-10-31 02:30:00.000000 CET", None, "2027-10-31 01:30"),
        ("2027-02-03 23:50:00", None, "2027-02-03 22:50"),
        ("2027-02-03 23:50:00 +01:00", None, "2027-02-03 22:50"),
        ("2027-02-03T23:50:00-05:00", None, "2027-02-04 04:50"),
        ("2027-02-03T23:50Z", None, "2027-02-03 23:50"),
        ("2027-02-03 9:00:00 UTC", None, "2027-02-03 09:00"),
        ("2027/2/3 9:00 pm utc+2", None, "2027-02-03 19:00"),
        ("2027-02-03 9:00 America/New_York", None, "2027-02-03 14:00"),
        ("25.02.2027 10:00", None, "2027-02-25 09:00"),
        ("Feb 4, 2027 10:00 AM\r\n", None, "2027-02-04 09:00"),
    ],
)
def test_a_clear_time_is_read_in_its_own_zone(text, exchange_zone, in_utc):
    moment = read_time(text, BERLIN, exchange_zone and ZoneInfo(exchange_zone))
    assert moment == datetime.fromisoformat(in_utc).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("04.02.2027 10:00", "may be 4 February 2027 or 2 April 2027"),
        ("04.02.2027", "no date and time"),
        ("2027-02-03", "no date and time"),
        ("2027-02-03 23.59", "no date and time"),
        ("9:00:00 UTC", "no date and time"),
        ("03/02/27 10:00", "no date and time"),
        ("February 2027 10:00", "may be"),
        ("2027-02-03 25:00", "no date and time"),
        ("2027-02-03 10:00 CST", "several zones"),
        ("2027-02-03 10:00 XYZ", "no zone"),
        ("2027-10-31 02:30", "clocks change"),
    ],
)
def test_an_unclear_time_is_refused_with_its_cause(text, cause):
    with pytest.raises(UnclearTime, match=cause):
        read_time(text, BERLIN)


@pytest.mark.parametrize("due", ["2027-02-03 23:59", "2027-02-03", "2027-02-03 2359"])
@pytest.mark.parametrize(
    ("submitted", "days"),
    [
        ("2027-02-03 23:59:30", 0),
        ("2027-02-03 23:59:59.9", 0),
        ("2027-02-04 00:00:00", 1),
        ("2027-02-04 23:59:30", 1),
        ("2027-02-05 00:00:00", 2),
    ],
)
def test_a_deadline_includes_its_last_minute(due, submitted, days):
    assert LatePolicy().days_late(read_time(submitted, BERLIN), read_due_date(due, BERLIN)) == days
