"""Dates, and as_date() and as_uuid(), in NumPy arrays and as Python objects."""

import uuid
from datetime import UTC, date, datetime

import numpy as np
import pytest

import hashlayer as hl
from hashlayer.ids import as_date, as_uuid
from hashlayer.reference import ids as reference
from support.ids import assert_digests, assert_hashes_as, assert_same

FIRST, END = np.datetime64("0001-01-01"), np.datetime64("10000-01-01")
EDGES = ["0001-01-01", "0999-12-31", "1900-02-28", "1900-03-01", "1969-12-31", "1970-01-01"]
EDGES += ["2000-02-29", "2024-02-29", "2100-03-01", "9999-12-31"]
UUIDS = [uuid.UUID(int=0), uuid.UUID(int=0xABC << 116), uuid.UUID(int=2**128 - 0x123456789)]


def test_a_date_is_its_iso_text(backend):
    days = np.array(EDGES, "M8[D]")
    for ids in days, days.astype(">M8[D]"), days.tolist(), list(days), as_date(days):
        assert_digests(ids, EDGES)
    assert_digests(days.tolist())
    assert hl.ids.md5(date(2024, 1, 19)) == reference.md5("2024-01-19")
    some = np.arange(FIRST, END, np.timedelta64(1009, "D"))
    assert_digests(some, [day.isoformat() for day in some.tolist()])


@pytest.mark.heavy
def test_every_day_of_the_calendars_400_year_cycle_is_spelled_as_numpy_spells_it():
    days = np.arange("1800-01-01", "2201-01-01", dtype="M8[D]")
    assert_same(hl.ids.md5_number(days), hl.ids.md5_number(days.astype("S10")))


def test_nat_is_missing():
    days = np.array(["2024-01-19", "NaT"], "M8[D]")
    for ids in days, list(days), as_date(days.astype("M8[ns]")), as_date([days[0], np.nan]):
        assert_hashes_as(ids, ["2024-01-19", None])


def test_what_a_mask_hides_need_be_no_date():
    ticks = np.ma.array([86400, 1], mask=[0, 1]).astype("M8[s]")
    assert_hashes_as(as_date(ticks), ["1970-01-02", None])


@pytest.mark.parametrize("day", [np.datetime64("0000-12-31"), END, np.datetime64(2**32, "D")])
def test_a_date_outside_the_calendar_is_refused(day, backend):
    for ids in [FIRST, day], np.array([FIRST, day]), as_date(np.array([FIRST, day], "M8[s]")):
        with pytest.raises(ValueError, match="position 1 is a date outside the years 1 to 9999"):
            hl.ids.md5(ids)


@pytest.mark.parametrize("unit", ["h", "m", "s", "ms", "us", "ns"])
def test_as_date_takes_midnights_and_no_other_time(unit, backend):
    times = np.array(EDGES[2:-1], f"M8[{unit}]")
    for ids in times, list(times):
        assert_digests(as_date(ids), EDGES[2:-1])
        with pytest.raises(TypeError, match="as_date"):
            hl.ids.md5(ids)
    assert_digests(reference.as_date(times), EDGES[2:-1])
    half_a_day = np.timedelta64(12, "h").astype(f"m8[{unit}]")
    tick = np.timedelta64(1, unit)
    for step in tick, -tick, half_a_day, half_a_day * 2 // 3:
        late = np.append(times, times[0] + step)
        for ids in late, list(late):
            with pytest.raises(ValueError, match="position 7 has a time of day"):
                hl.ids.md5(as_date(ids))


def test_as_date_takes_a_naive_datetime_at_midnight():
    assert hl.ids.md5(as_date(datetime(2024, 1, 19))) == reference.md5("2024-01-19")
    for time in datetime(2024, 1, 19, microsecond=1), datetime(2024, 1, 19, tzinfo=UTC):
        with pytest.raises(ValueError, match="has a time of day or a time zone"):
            hl.ids.md5(as_date(time))


@pytest.mark.parametrize("dtype", ["M8[M]", "M8[W]", "M8[2D]"])
def test_other_units_are_refused(dtype):
    with pytest.raises(TypeError, match="counts neither days nor"):
        hl.ids.md5(as_date(np.zeros(1, dtype)))


@pytest.mark.parametrize("id", [20240119, 1.0, "2024-01-19", b"x", UUIDS[0]], ids=type)
def test_as_date_takes_nothing_else(id):
    for ids in [id], np.array([id]), np.array([str(id)], "T"):
        with pytest.raises(TypeError, match="position 0 is neither a date nor a timestamp"):
            hl.ids.md5(as_date(ids))


def test_a_column_of_nothing_but_nans_is_of_any_type():
    for read_as in as_date, as_uuid:
        assert_hashes_as(read_as(np.full(2, np.nan)), [None, None])


def test_as_uuid_takes_bytes_and_text_in_either_case():
    raw, upper = [x.bytes for x in UUIDS], [str(x).upper() for x in UUIDS]
    arrays = [np.array(raw, dtype) for dtype in ("S16", "V16", "O")]
    arrays += [np.array(upper, dtype) for dtype in ("U", "S", "T")]
    for ids in UUIDS, raw, upper, *arrays:
        assert_digests(as_uuid(ids), UUIDS)
    assert reference.as_uuid(raw + upper).tolist() == UUIDS * 2
    assert_hashes_as(as_uuid([raw[1], None, upper[2]]), [UUIDS[1], None, UUIDS[2]])
    assert hl.ids.md5(as_uuid(raw[1])) == reference.md5(UUIDS[1])


def test_as_uuid_takes_nothing_else():
    good = str(UUIDS[2])
    wrong = ["", "x" * 16, good[:-1], good + "0", UUIDS[2].hex, good.replace("-", "0"), 5, b"x"]
    wrong += [good[:-1] + letter for letter in "/:@G`g-\x10"] + [good.replace("-", "\r")]
    for id in wrong:
        for ids in [good, id], np.array([good, str(id)]):
            with pytest.raises(ValueError, match="position 1 is not a UUID"):
                hl.ids.md5(as_uuid(ids))
        with pytest.raises(ValueError, match="is not a UUID"):
            reference.as_uuid(id)
    with pytest.raises(ValueError, match="position 0 is not a UUID"):
        hl.ids.md5(as_uuid(np.arange(3)))


def test_a_column_is_read_in_one_form():
    assert_digests(as_uuid(as_uuid(UUIDS)), UUIDS)
    with pytest.raises(TypeError, match=r"as_date\(\) takes a column, not as_uuid"):
        as_date(as_uuid(UUIDS))
