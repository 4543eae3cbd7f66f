import pytest
from support import trace

import wattbound

CSV = "time,count\n2024-03-13 10:00:00,6\n2024-03-13 10:00:10,3\n2024-03-13 10:00:30,1500\n2024-03-13 10:00:40,0\n"
# The peak of 1,500 in 10 s becomes 1,000 a tick, so the 6 become 8. The row for 10:00:20 is missing.
LOAD = (4, 4, 2, 2, 0, 0, 1000, 1000, 0, 0)


def generated(tmp_path, text, **options):
    (tmp_path / "web.txt").write_bytes(text.encode())
    return wattbound.generate("provisioning", trace=tmp_path / "web.txt", servers=1, cores=1, **options)


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        "\ufeff" + CSV.replace("\n", "\r\n\r\n").upper(),
        "Requests in March;\n;\n"
        + CSV.replace(",", ";").replace("1500", "1.500,0").replace("2024-03-13", "13.03.2024"),
        CSV.replace(",", "\t").replace("2024-03-13", "03/13/2024"),
        CSV.replace("2024-03-13", "13/03/2024").replace("1500", '"1,500"'),
        CSV.replace("2024-03-13", "13 Mar 2024"),
        CSV.replace("2024-03-13 ", "2024-03-13T").replace("0,", "0Z,"),
        CSV.replace("time,count", "when,how many"),
        "\n".join(CSV.splitlines()[:0:-1]),
        "count,t\n6,100\n3,110\n1500,130\n0,140\n",
    ],
    ids=["clean", "windows", "german", "american", "british", "words", "iso", "other names", "unsorted", "seconds"],
)
def test_a_table_saved_otherwise_gives_the_same_load(tmp_path, text):
    instance = generated(tmp_path, text)
    assert instance.load == LOAD and instance.meta["oddities"]["missing row, taken as no requests"] == 1


def test_plain_counts_and_access_logs(tmp_path):
    assert generated(tmp_path, "requests\r\n6\r\n3\r\n\r\n0\r\n1500\r\n0\r\n", step=10).load == LOAD
    lines = [f'h - - [01/Aug/1995:00:00:{s} "GET / HTTP/1.0" 200 - "-" "agent [x]"' for s in ("01 -0400]", "12 -0400]")]
    instance = generated(tmp_path, "\n".join([*lines, "noise", lines[0].replace("00:00:01 -04", "01:00:03 -03")]))
    assert instance.load == (1000, 0, 500) and instance.meta["oddities"] == {"line with no readable time, dropped": 1}


def test_a_window_by_date(tmp_path):
    assert generated(tmp_path, CSV, start="2024-03-13 10:00:10", window=20).load == (1000, 1000, 0, 0)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CSV.replace("2024-03-13", "03/04/2024"), "day first or month first"),
        (CSV.replace(",", ";").replace("1500", "1.500"), "thousands or a decimal"),
        (CSV.replace(",3", ",many"), 'line 3, count: "many" is not a number'),
        (CSV.replace(",3", ",-3"), "is negative"),
        (CSV.replace(",3", ",3,5"), "line 3: 3 fields"),
        (CSV.replace("13 10:00:10", "43 10:00:10"), "line 3, time"),
        (CSV.replace("2024-03-13 10:00:40", "2094-03-13 10:00:40"), "Is a date mistyped"),
        ("time,count\n45364.41667,4\n45364.41736,5\n", "date number"),
        ("1\n2\nthree\n", '"three" is not a count'),
        ("", "is not an access log"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_bad_trace_is_explained(tmp_path, text, message):
    with pytest.raises(wattbound.InputError, match=message):
        generated(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "rows", "requests", "missing", "outages"),
    [
        ("nasa.log.gz", 20_000, 20_000, 0, 0),
        ("nasa_requests_per_second.txt.gz", 5_059_950, 3_461_610, 0, 1),
        ("worldcup98_invocation_count.csv.gz", 125_300, 1_352_804_107, 10, 0),
        ("clarknet_week1.csv.gz", 10_080, 1_650_012, 0, 0),
    ],
)
def test_public_traces_have_their_published_totals(name, rows, requests, missing, outages):
    instance = wattbound.generate("provisioning", trace=trace(f"web/{name}"))
    meta = instance.meta
    assert (meta["rows"], meta["requests"], sum(meta["oddities"].values()), meta["outages"]) == (
        rows,
        requests,
        missing,
        outages,
    )
    assert max(instance.load) == 16 * 4000
