"""The JSON API and the metrics of a real `fedphm serve`."""

import io
import json

import httpx
import pandas as pd
import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from prometheus_client.parser import text_string_to_metric_families
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance

from fedphm_client.service import schema
from fedphm_client.service.web.uploads import MAX_BYTES

FIGURES = ["cycle", "rul", "rul_low", "rul_high", "note", "risk_20", "risk_45", "date", "rul_date"]
TERMS = {"within": [20, 45], "coverage": 0.8}


def by_unit(engines):
    return pd.DataFrame(engines).set_index("unit").sort_index()


def test_the_figures_are_those_of_predict(airline):
    flags = "--within", 20, "--within", 45, "--coverage", 0.8, "--explain"
    text = airline.start("predict", "acme.toml", *flags).succeeds().out
    printed = pd.read_csv(io.StringIO(text.replace("'=1+1", "=1+1")), keep_default_na=False)
    answer = airline.json("api/engines", **TERMS)
    schema.Engines.model_validate(answer)
    found, printed = by_unit(answer["engines"]), by_unit(printed)
    assert answer["model"]["run"] == "good"
    pd.testing.assert_frame_equal(
        found[FIGURES], printed[FIGURES], check_dtype=False, check_exact=True
    )
    reasons = [
        "; ".join(f"{d['sensor']} {d['moved']:+g}" for d in each) for each in found["drivers"]
    ]
    assert reasons == printed["drivers"].tolist()


def test_engines_in_doubt_come_before_every_healthy_one(airline):
    engines = airline.json("api/engines")["engines"]
    statuses = [each["status"] for each in engines]
    assert statuses == sorted(statuses, key=["urgent", "check", "watch", "healthy"].index)
    stale = {each["unit"]: each["status"] for each in engines if "stale" in each["note"]}
    assert stale.keys() == {"ESN-70", "ESN-71", "ESN-72"}
    assert set(stale.values()) <= {"urgent", "check"}
    assert stale.keys() <= {
        e["unit"] for e in airline.json("api/engines", status="check")["engines"]
    }


@pytest.mark.parametrize(
    ("path", "unit"), [("007", "007"), ("A%2FB%20%3F%23%26%252F", "A/B ?#&%2F")]
)
def test_one_engine_has_its_history_events_and_survival(airline, path, unit):
    engine = schema.EngineDetail.model_validate(airline.json(f"api/engines/{path}"))
    (listed,) = (e for e in airline.json("api/engines")["engines"] if e["unit"] == unit)
    assert (engine.unit, engine.rul) == (unit, listed["rul"])
    assert (engine.history[-1].cycle, engine.history[-1].rul) == (engine.cycle, engine.rul)
    events = pd.read_csv(airline.folder / "events.csv").query("unit == @unit")
    assert [(e.cycle, e.event) for e in engine.events] == list(
        zip(events["cycle"], events["event"], strict=True)
    )
    lasting = {point.within: point.chance for point in engine.survival}
    assert lasting[30] == pytest.approx(1 - listed["risk_30"], abs=2e-4)


def test_a_plan_in_days_is_the_plan_in_cycles_at_the_fleets_use(airline):
    days = schema.Plan.model_validate(airline.json("api/plan", period=15))
    cycles = schema.Plan.model_validate(airline.json("api/plan", period=30, counted_in="cycles"))
    risks = [each["risk_30"] for each in airline.json("api/engines")["engines"]]
    assert str(days.periods[0].ends_on) == "2026-03-16"
    assert days.periods[0].removals == cycles.periods[0].removals
    assert days.periods[0].removals.expected == pytest.approx(sum(risks), abs=0.02)
    assert len(days.periods[0].due) == sum(risk >= 0.5 for risk in risks)


def test_trust_holds_the_verdicts_the_back_test_and_the_ledger(airline):
    trust = schema.Trust.model_validate(airline.json("api/trust"))
    assert {each.run: each.standing for each in trust.node.models} == {
        "good": "accepted, in use",
        "bad": "rejected",
    }
    assert [(s.run, s.messages, s.bytes, s.unmasked) for s in trust.node.sent] == [
        ("good", 1, 1500, 1)
    ]
    failures = pd.read_csv(airline.folder / "events.csv").query("event == 'failure'")
    assert len(trust.review.backtest.failures) == trust.review.check.failures == len(failures)
    assert {each.gaps for each in trust.review.check.columns if each.role == "sensor"} == {90}


def test_posted_data_gets_the_same_forecasts_in_any_form_and_is_not_kept(airline):
    rows, events = (
        pd.read_csv(airline.folder / name).query("unit == '007'")
        for name in ("engines.csv", "events.csv")
    )
    served = by_unit(airline.json("api/engines", **TERMS)["engines"]).loc[["007"]]
    body = {"rows": rows.to_dict("records"), "events": events.to_dict("records")}
    posted = airline.post("api/predict", params=TERMS, json=body).raise_for_status().json()
    pd.testing.assert_frame_equal(by_unit(posted["engines"])[FIGURES], served[FIGURES])

    forms = rows.to_csv(index=False), rows.to_parquet(), json.dumps(body["rows"])
    answers = [
        airline.post("api/predict", content=form).raise_for_status().json() for form in forms
    ]
    assert answers[0] == answers[1] == answers[2]
    assert answers[0]["model"]["run"] == "good"
    assert not list((airline.folder / "cache").iterdir())


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("api/engines/7", None, 404, "no engine 7"),
        ("api/engines?within=500", None, 422, "at most 125 cycles"),
        ("api/engines?within=nan", None, 422, "within"),
        ("api/plan?period=0", None, 422, "cannot be planned"),
        ("api/recordings", None, 404, "/api/engines"),
        ("api/predict", b"", 422, "the request"),
        ("api/predict", b"unit,cycle\n1,x\n", 422, "the request line 2"),
        ("api/predict", b'{"rows": [{"unit": []}]}', 422, "rows.0.unit"),
    ],
)
def test_a_bad_request_is_told_the_cause(airline, path, body, status, words):
    answer = airline.get(path) if body is None else airline.post(path, content=body)
    assert (answer.status_code, words in answer.json()["detail"]) == (status, True), answer.text


def test_a_request_over_the_limit_is_refused_whether_or_not_it_gives_its_size(airline):
    body = b"0" * (MAX_BYTES + 1)
    for content in (body, iter([body])):
        assert airline.post("api/predict", content=content).status_code == 413


def test_all_but_the_health_check_needs_the_token(airline):
    paths = ["", "engine?unit=007", "planning", "trust", "fleet.csv", "fleet.js", "openapi.json"]
    paths += ["metrics", "api/engines", "api/engines/007", "api/plan", "api/trust", "?token=wrong"]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Bearer"}):
        with httpx.Client(base_url=airline.address, headers=headers, trust_env=False) as stranger:
            assert {stranger.get(path).status_code for path in paths} == {401}
            assert stranger.post("api/predict", content=b"x").status_code == 401
            assert stranger.get("healthz").status_code == 200
    with httpx.Client(trust_env=False, follow_redirects=True) as visitor:
        assert visitor.get(airline.link).raise_for_status().url == airline.address
        assert visitor.get(f"{airline.address}api/engines").status_code == 200


def test_metrics_give_each_engines_figures(airline):
    families = text_string_to_metric_families(airline.get("metrics").text)
    samples = {family.name: family.samples for family in families}
    engines = airline.json("api/engines")["engines"]
    for name, field in (("rul", "rul"), ("risk", "risk_30"), ("in_doubt", "in_doubt")):
        found = {each.labels["unit"]: each.value for each in samples[f"fedphm_engine_{name}"]}
        assert found == {each["unit"]: each[field] for each in engines}
    assert (
        samples["fedphm_forecasts_current"][0].value
        == samples["fedphm_model_rejected"][0].value
        == 1
    )


def test_no_request_that_the_description_suggests_breaks_the_server(airline):
    description = schemathesis.openapi.from_dict(airline.json("openapi.json"))
    operations = [each.ok() for each in description.get_all_operations()]
    token = {"Authorization": airline.headers["Authorization"]}
    assert len(operations) == 6

    @settings(max_examples=12, suppress_health_check=list(HealthCheck))
    @given(st.data())
    def ask(operation, data):
        mode = data.draw(st.sampled_from(GenerationMode))
        case = data.draw(operation.as_strategy(generation_mode=mode))
        answer = case.call(base_url=airline.address, headers=token)
        case.validate_response(answer, checks=[not_a_server_error, response_schema_conformance])

    for operation in operations:
        ask(operation)
