import pytest

from fedphm.registry import parse_config
from fedphm.rul.data import reader
from fedphm.source import Source


@pytest.fixture
def records(tmp_path):
    """A source of readings, and of events if given. In both, blanks stand for line ends."""

    def records(readings, events=None, **settings):
        for name, text in (("fleet.csv", readings), ("events.csv", events)):
            (tmp_path / name).write_text((text or "").replace(" ", "\n").replace("~", " ") + "\n")
        events = events and tmp_path / "events.csv"
        return Source(path=tmp_path / "fleet.csv", events=events, **settings)

    return records


def _reader(read):
    @pytest.fixture
    def fixture(records):
        def with_records(*tables, settings="", sensors="egt", **options):
            config = parse_config({"settings": settings, "sensors": sensors})
            return read(records(*tables, **options), config)

        return with_records

    return fixture


training = _reader(reader.read_training)
flying = _reader(reader.read_histories)
labelled = _reader(reader.read_test)
