"""The dashboard's addresses, /metrics, /healthz and the logs of real runs."""

import json
import socket
import subprocess
import sys

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from breakage import without_pygal
from browser import address
from fedphm.errors import ConfigError
from fedphm.views.site import Site
from harness import QUICK, free_port, rounds, summary, until

ANY_PORT = ("--dashboard", "127.0.0.1:0")


def get(url, **headers):
    return httpx.get(url, headers=headers, trust_env=False, timeout=60)


def samples(url):
    families = text_string_to_metric_families(get(url + "metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


def test_a_server_shows_who_is_awaited_and_only_under_its_own_names(fedphm, fleet, tmp_path):
    port = free_port()
    fedphm(
        "init", "home", "--host", "127.0.0.1,server", "--bind", "127.0.0.1", "--port", port
    ).succeeds()
    for name in ("north", "south", "gone"):
        fedphm("invite", "home", name).succeeds()
    fedphm("revoke", "home", "gone").succeeds()
    env = {"FEDPHM_DASHBOARD": "127.0.0.1:0", "FEDPHM_DASHBOARD_NAMES": "Monitor.example"}
    url = address(fedphm("server", "home", "--out", "run", env=env))
    assert get(url + "healthz").status_code == 200
    assert "Still awaited: north, south." in get(url).text

    fedphm("node", "north.toml", "--data", fleet / "train_FD004.txt")
    until(lambda: "Still awaited: south." in get(url).text, "north to show")
    assert "has not enrolled yet" in get(url).text
    metrics = samples(url)
    assert metrics["fedphm_stage", "waiting"] == metrics["fedphm_node_online", "north"] == 1
    assert metrics["fedphm_node_online", "south"] == metrics[("fedphm_round",)] == 0

    for host in ("localhost:8080", "[::1]:1", "server:9093", "monitor.example"):
        assert get(url + "metrics", host=host).status_code == 200
    for path in ("", "events", "metrics"):
        refusal = get(url + path, host="other.example")
        assert refusal.status_code == 421
        assert "north" not in refusal.text
    assert get(url + "healthz", host="other.example").status_code == 200
    for path in ("runs/run/checkpoint.safetensors", "runs/home/server.toml", "history"):
        assert get(url + path).status_code == 404
    assert httpx.post(url, trust_env=False).status_code == 405
    with httpx.Client(verify=False, trust_env=False) as as_airline:
        for path in ("", "metrics"):
            assert as_airline.get(f"https://127.0.0.1:{port}/{path}").is_client_error


def test_metrics_agree_with_the_round_records(fedphm, fleet, tmp_path):
    options = ("--rounds", 1000, "--local-epochs", 1, "--nodes", 2, *ANY_PORT)
    run = fedphm("run", "--data", fleet, "--out", "run", *options).says("nodes 2/2", times=2)
    metrics = samples(address(run))
    record = rounds(tmp_path / "run")[int(metrics[("fedphm_round",)]) - 1]
    line = "fedphm_figure", "RMSE (cycles)", "test, last cycle, cap 130"
    assert metrics[line] == record["test"]["last_cycle"]["rmse"]
    assert metrics[("fedphm_round_duration_seconds",)] == record["seconds"]
    assert metrics["fedphm_node_update_norm", "node-1"] == record["nodes"]["node-1"]["update_norm"]
    assert metrics["fedphm_node_rounds_total", "node-1"] == record["round"]
    assert metrics[("fedphm_nodes_online",)] == 2
    assert metrics[("fedphm_time_left_seconds",)] > 1


def test_a_run_goes_on_when_its_page_cannot_be_served(fedphm, fleet, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        page = f"127.0.0.1:{taken.getsockname()[1]}"
        run = fedphm("run", "--data", fleet, "--out", "run", *QUICK, "--dashboard", page)
        assert "going on without the dashboard: cannot listen" in run.succeeds().err
    assert (tmp_path / "run" / "report.html").exists()


def test_the_page_is_never_on_the_nodes_port(fedphm, fleet):
    port = free_port()
    options = ("--nodes", 1, "--port", port, "--dashboard", f"127.0.0.2:{port}")
    run = fedphm("run", "--data", fleet, "--out", "run", *QUICK, *options).succeeds()
    assert f"port {port} is the nodes'" in run.err


def test_two_runs_at_once_each_get_a_page(fedphm, fleet):
    options = ("--data", fleet, "--nodes", 1, "--rounds", 1000)
    urls = {name: address(fedphm("run", "--out", name, *options)) for name in ("first", "second")}
    assert urls["first"] != urls["second"]
    for name, url in urls.items():
        assert f"<h1>{name}</h1>" in get(url).text


def test_a_run_goes_on_when_nothing_can_be_drawn(fedphm, fleet, tmp_path):
    options = ("--nodes", 2, "--rounds", 20, "--local-epochs", 5, *ANY_PORT)
    run = fedphm("run", "--data", fleet, "--out", "run", *options, prepare=without_pygal)
    assert get(address(run)).status_code == 500
    assert "the run has no report.html" in run.succeeds().err
    assert run.err.count("the dashboard failed") == 1
    assert summary(tmp_path / "run")["test"]


def test_json_logs_are_one_object_a_line_and_carry_the_round_records(fedphm, fleet, tmp_path):
    options = ("--nodes", 2, "--log-format", "json", "--dashboard", "off")
    run = fedphm("run", "--data", fleet, "--out", "run", *QUICK, *options).succeeds()
    entries = [json.loads(line) for line in run.err.splitlines()]
    envelope = {"time", "level", "logger", "message"}
    assert all(entry.keys() >= envelope for entry in entries)
    logged = [{key: e[key] for key in e.keys() - envelope} for e in entries if "round" in e]
    assert logged == rounds(tmp_path / "run")
    assert not any("dashboard" in entry for entry in entries)


def test_warnings_and_crashes_are_json_too():
    program = (
        "import warnings, fedphm.logs; fedphm.logs.configure_logging('json');"
        "warnings.warn('two\\nlines'); 1 / 0"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=60)
    warning, crash = map(json.loads, done.stderr.splitlines())
    assert "two\nlines" in warning["message"]
    assert crash["level"] == "critical"
    assert "ZeroDivisionError" in crash["traceback"]


@pytest.mark.parametrize("given", ["9093", "localhost", ":9093", "a:99999", "http://a:1", "::1:80"])
def test_an_address_that_is_not_host_and_port_is_refused(given):
    with pytest.raises(ConfigError, match="HOST:PORT"):
        Site.parse("--dashboard", given)


def test_a_name_with_a_port_is_refused():
    with pytest.raises(ConfigError, match="leave out"):
        Site.parse("--dashboard", None, "fine.example, monitor:9093")


@pytest.mark.parametrize(
    ("given", "url"), [("0.0.0.0:1", "http://127.0.0.1:1/"), ("[::]:1", "http://[::1]:1/")]
)
def test_a_page_on_every_interface_has_an_address_that_opens_and_still_checks_names(given, url):
    site = Site.parse("--dashboard", given)
    assert site.url(1) == url
    assert site.answers_to("127.0.0.1:8080")
    for header in ("", "other.example", "localhost.other.example", "x@localhost", "localhost/x"):
        assert not site.answers_to(header)
