"""A source on its way from a command line or a node's config to the reader."""

from pathlib import Path

import pytest
import tomli_w

from fedphm.errors import ConfigError
from fedphm.source import Source
from fedphm_cli.options.data import DataOptions
from fedphm_client.config import read_node_config


def test_a_source_survives_a_nodes_config_without_its_password(tmp_path):
    url = "postgresql://me:hunter2@127.0.0.1/fleet"
    options = DataOptions(
        query="readings", events="sqlite:///shop.db", valid=["egt=0:"], missing=["-9999", "ERR"]
    )
    source = options.source(url)
    table = source.model_dump(mode="json", exclude_none=True)
    (tmp_path / "a.toml").write_text(text := tomli_w.dumps({"name": "a", "data": table}))
    assert "hunter2" not in text
    again = read_node_config(tmp_path / "a.toml").data
    assert again == source.resolved(tmp_path)
    assert again.path.unmasked() == url
    assert again.files() == []
    assert str(again.events) == f"sqlite:///{tmp_path}/shop.db"


def test_a_url_that_has_been_through_pathlib_is_refused_without_being_quoted():
    with pytest.raises(ConfigError, match="as text") as refusal:
        DataOptions().source(Path("postgresql://me:hunter2@127.0.0.1/fleet"))
    assert "hunter2" not in str(refusal.value)


def test_the_version_changes_with_the_readings_and_with_the_events(tmp_path):
    (tmp_path / "exports").mkdir()
    source = Source(path=tmp_path / "exports", events=tmp_path / "events.csv")
    versions = [source.version()]
    for name, text in (("exports/may.csv", "a"), ("exports/may.csv", "ab"), ("events.csv", "")):
        (tmp_path / name).write_text(text)
        versions.append(source.version())
    assert len(set(versions)) == 4
    assert source.version() == versions[-1]
    assert Source(path="sqlite:///fleet.db").version() is None


def test_test_data_takes_nothing_that_is_said_of_how_training_histories_end():
    options = DataOptions(run_to_failure=True, events="a.csv", query="t", column=["unit=ESN"])
    assert options.test("test.csv") == Source(path="test.csv", columns={"unit": "ESN"})


def test_options_go_on_top_of_a_nodes_own():
    own = Source(path="sqlite:///a.db", query="t", events_query="e", columns={"unit": "ESN"})
    assert DataOptions().over(own) == own
    assert DataOptions(column=["cycle=CSN"]).over(own, "new.csv") == Source(
        path="new.csv", events=own.path, events_query="e", columns={"unit": "ESN", "cycle": "CSN"}
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"valid": ["egt=9:1"]}, "--valid: give the lowest"),
        ({"valid": ["egt=1-9"]}, "write NAME=LOW:HIGH"),
        ({"date_order": "uk"}, "--date-order: .*'dmy'"),
        ({"event_name": ["UER=removal"]}, "--event-name: .*'failure'"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    with pytest.raises(ConfigError, match=message):
        DataOptions(**options).source("fleet.csv")
