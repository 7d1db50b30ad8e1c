"""Each rule, on a saved recording of one of the scoreboard's jobs."""

import json

import pytest

from support.runs import profctl


def findings(recorded, job):
    return recorded(f"corpus {job}").report()["findings"]


@pytest.mark.parametrize(
    "job, kind, words",
    [
        ("barcode_audit", "small-tasks", ["check_digit", "verify_codes"]),
        ("basket_pricing", "serialization", ["total_orders"]),
        ("catalogue_feed", "gc", ["finish_page"]),
        ("currency_orders", "lock", ["8 threads", "RateBook.rate_for", "RateBook.request"]),
        ("freight_quotes", "row-wise", ["price_shipments", "calling shipment_price"]),
        ("option_book", "serial-tasks", ["48 tasks", "value_book", "value_option"]),
        ("photo_import", "slow-stage", ["fetch_tags"]),
        ("ray_credit_scores", "repeated-set-up", ["load_scorecard", "score_applicants"]),
        ("sensor_embeddings", "cpu-starved", ["too many threads", "embed_windows"]),
        ("stock_levels", "serial-waits", ["query_warehouse", "awaits one at a time"]),
        ("store_baskets", "straggler", ["count_pairs", "input is probably larger"]),
        ("survey_sheets", "start-up", ["12 short-lived processes"]),
        ("mailing_list", "slowing", ["add_subscribers"]),
        ("weather_archive", "serial-waits", ["download_station", "a socket"]),
    ],
)
def test_the_cause_comes_first_and_is_one_problem(recorded, job, kind, words):
    first, *rest = findings(recorded, job)
    assert (first["kind"], first["severity"]) == (kind, "problem")
    assert [word for word in words if word not in first["message"]] == []
    assert first["saving_seconds"] > 0 and first["advice"].endswith(".")
    assert [finding for finding in rest if finding["severity"] == "problem"] == []


def test_a_thread_that_nothing_waits_for_is_not_blamed(recorded):
    assert "archive_logs" not in json.dumps(findings(recorded, "stock_levels"))


def test_a_symptom_is_evidence_of_its_cause(recorded):
    evidence = findings(recorded, "mailing_list")[0]["evidence"]
    assert [symptom["kind"] for symptom in evidence["symptoms"]] == ["hotspot"]


def test_the_function_within_a_library_is_named_beside_the_job_s_line(recorded):
    finding = findings(recorded, "trade_history")[0]
    evidence = finding["evidence"]
    assert finding["function"] == "record_minute" and "concat" in evidence["library_function"]
    assert evidence["library_function"] in finding["message"]
    assert "/pandas/" in evidence["library_file"]


@pytest.mark.parametrize(
    "job, work", [("link_checker", "check_link"), ("poker_odds", "deal_hands")]
)
def test_a_healthy_job_s_report_opens_with_that_and_with_its_work(recorded, job, work):
    lines = profctl("report", recorded(f"corpus {job}").folder).stdout.splitlines()
    assert lines[0] == "No problem was found. Notes:"
    assert lines[1].startswith(f"1. hotspot: {work} ")


def test_findings_fit_a_terminal(recorded):
    text = profctl("report", recorded("corpus currency_orders").folder).stdout
    lines = text.split("\n\n")[0].splitlines()
    assert len(lines) > 3 and max(map(len, lines)) <= 100


def test_a_comparison_says_that_a_problem_is_gone_and_what_that_saved(recorded):
    slow, fixed = (recorded(f"corpus freight_quotes{end}").folder for end in ["", " fixed"])
    found = json.loads(profctl("diff", slow, fixed, "--json").stdout)
    (gone,) = found["findings"]
    assert (gone["kind"], gone["status"]) == ("row-wise", "gone")
    assert 1 / 1.5 < gone["saving_seconds"] / found["saved_seconds"] < 1.5
    assert profctl("diff", fixed, slow).stdout.startswith("New in B: row-wise: ")
    assert profctl("diff", slow, slow).stdout.startswith("Still in B: row-wise: ")
