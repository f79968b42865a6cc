"""Sector, membership and threshold files."""

import pandas as pd
import pytest

from label_pipeline.sources.side_tables import read_membership, read_sectors, read_thresholds


def cells(frame):
    return frame.astype(str).fillna("").values.tolist()


@pytest.mark.parametrize(
    "text",
    [
        "symbol,start_date,end_date|NA,2020-01-02,|0700,2020-01-02,2021-03-15",
        "Members||Ticker;From;To|NA;02.01.2020;31.12.9999|0700;02.01.2020;15.03.2021|Source: us",
        "End Date,Start Date,Symbol,|present,1/2/2020,NA,|3/15/2021,1/2/2020,0700,|,,,",
        "symbol,start,end|NA,20200102|0700,20200102,20210315|NA,20200102,NULL",
    ],
)
def test_membership(write, text):
    frame = read_membership(write(text))
    assert list(frame) == ["symbol", "start_date", "end_date"]
    assert cells(frame) == [["NA", "2020-01-02", ""], ["0700", "2020-01-02", "2021-03-15"]]


def test_membership_in_a_workbook_and_in_parquet(write, tmp_path):
    frame = read_membership(write("symbol,start,end|NA,2020-01-02,|B,,2021-03-15|C,,"))
    assert len(frame) == 3
    frame.to_excel(tmp_path / "m.xlsx", index=False)
    frame.to_parquet(tmp_path / "m.parquet")
    for name in ("m.xlsx", "m.parquet"):
        pd.testing.assert_frame_equal(read_membership(tmp_path / name), frame)


def test_ambiguous_dates_need_the_format(write):
    path = write("symbol,start_date,end_date|A,01/02/2020,")
    with pytest.raises(ValueError, match="`date_format`"):
        read_membership(path)
    assert cells(read_membership(path, "%d/%m/%Y")) == [["A", "2020-02-01", ""]]


def test_sectors(write):
    text = (
        "Symbol,Name,GICS Sector,Date added|NA,x,Health Care,2020-01-02|B,y,health\xa0care,|C,z,,"
    )
    assert cells(read_sectors(write(text))) == [
        ["NA", "Health Care", "", ""],
        ["B", "Health Care", "", ""],
    ]


def test_a_symbol_may_change_sector(write):
    text = "symbol,sector,start_date,end_date|A,Tech,,2020-01-14|A,Media,2020-01-15,"
    assert cells(read_sectors(write(text))) == [
        ["A", "Tech", "", "2020-01-14"],
        ["A", "Media", "2020-01-15", ""],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "date,threshold|2024-01-16,0.02|2024-01-15,0.01|2024-01-16,0.02",
        "Bands||Datum;Threshold|15.01.2024;0,01|16.01.2024;0,02|Mean;0,015",
        ",0|2024-01-15 00:00:00-05:00,0.01|2024-01-16 00:00:00-05:00,0.02",
    ],
)
def test_thresholds(write, text):
    days = pd.to_datetime(["2024-01-15", "2024-01-16"]).rename("date")
    expected = pd.Series([0.01, 0.02], days, name="threshold")
    pd.testing.assert_series_equal(read_thresholds(write(text)), expected)


@pytest.mark.parametrize(
    "text",
    [
        "time,threshold|2024-01-15 09:30-05:00,1|2024-01-15 09:31-05:00,",
        "date,time,threshold|2024-01-15,14:30Z,1|2024-01-15,14:31Z,",
    ],
)
def test_intraday_thresholds(write, text):
    thresholds = read_thresholds(write(text))
    assert thresholds.index[0] == pd.Timestamp("2024-01-15 14:30", tz="UTC")
    assert list(thresholds.isna()) == [False, True]


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_membership, "symbol,start,end|A,2021-01-15,2020-01-15", "row 2: .*ends before"),
        (read_membership, "symbol,start,end|A,2021-01-15,never", "row 2: 'never' is not a date"),
        (read_membership, "symbol,start,end|A,9999-01-15,", "row 2: .*outside the years"),
        (read_membership, "symbol,start,end|,2021-01-15,", "row 2: the symbol is blank"),
        (read_membership, "symbol,start,gone|A,2021-01-15,", "no header with .*end_date"),
        (read_membership, "symbol,start,end", "no rows"),
        (read_sectors, "symbol,sector|A,Tech|B,Oil|A,Oil", "row 2 and row 4: A is in"),
        (read_sectors, "symbol,sector|A,Hotels, Resorts|B,Oil", "row 2: 3 cells"),
        (read_sectors, "symbol,sector,from,to|A,X,,2020-01-15|A,Y,2020-01-15,", "row 2 and row 3"),
        (read_thresholds, "date,threshold|2024-01-15,1|2024-01-15,2", "row 2 and row 3"),
        (read_thresholds, "date,threshold|2024-01-15,1%", "row 2: '1%'"),
        (read_thresholds, "date,threshold|2024-01-15,1|,2", "row 3: the date is blank"),
    ],
)
def test_refusals(write, read, text, message):
    with pytest.raises(ValueError, match=rf"ACME\.csv.*{message}"):
        read(write(text))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.csv cannot be read"):
        read_sectors(tmp_path / "absent.csv")


def test_real_files(shared_data):
    assert len(read_membership(shared_data / "panels" / "sp500_membership.csv")) == 1230
    assert read_sectors(shared_data / "panels" / "sp500_sectors.csv").sector.nunique() == 11


@pytest.mark.parametrize(
    "headings",
    [
        "Since;Till",
        "Gültig ab;Gültig bis",
        "Startdatum;Enddatum",
        "Fecha de inicio;Fecha de fin",
        "Data Inicial;Data Final",
        "Start date (inclusive);End date (inclusive)",
    ],
)
def test_other_names_for_a_spell(write, headings):
    path = write(f"Symbol;Sector;{headings}|A;Energy;13.01.2020;14.01.2021")
    assert cells(read_sectors(path)) == [["A", "Energy", "2020-01-13", "2021-01-14"]]
    assert cells(read_membership(path)) == [["A", "2020-01-13", "2021-01-14"]]


def test_sector_dates_that_are_not_used_give_a_warning(write):
    with pytest.warns(UserWarning, match="'Reclassified' are not used"):
        frame = read_sectors(write("symbol,sector,Reclassified|A,Energy,2020-01-13"))
    assert cells(frame) == [["A", "Energy", "", ""]]


def test_spacing_and_a_count_make_no_sector(write):
    frame = read_sectors(write("symbol,sector|A,Health Care|B,Health  Care|Total,2"))
    assert cells(frame) == [["A", "Health Care", "", ""], ["B", "Health Care", "", ""]]


def test_only_a_series_casts_doubt_on_a_day_before_a_months_name(write):
    spells = read_membership(write("symbol,start_date,end_date|A,01-Jan-10,01-Jan-15"))
    assert cells(spells) == [["A", "2010-01-01", "2015-01-01"]]
    with pytest.raises(ValueError, match='"%y-%b-%d"'):
        read_thresholds(write("date,threshold|24-Aug-13,0.01|24-Aug-14,0.02"))
