"""`fedphm data`: fetching from a mirror on loopback, simulating, and splitting."""

import hashlib
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from fedphm.errors import DataError
from fedphm.registry import load_task, parse_config
from fedphm.rul.data import cmapss, reader
from fedphm.rul.data.simulator import simulate_fleet
from fedphm.source import Source
from harness import free_port

FILES = {"train_FD001.txt": b"1 1 0.5\n" * 99, "RUL_FD001.txt": b"7\n"}
SUMS = {name: hashlib.sha256(content).hexdigest() for name, content in FILES.items()}


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in files.items():
            archive.writestr(name, member)
    return content.getvalue()


GOOD = zipped(FILES | {"../readme.txt": b"not wanted"})
PAGES = {
    "/good": GOOD,
    "/nested": zipped({"6. Turbofan/CMAPSSData.zip": GOOD}),
    "/altered": zipped(FILES | {"RUL_FD001.txt": b"8\n"}),
    "/cut": GOOD[:-30],
    "/corrupt": GOOD[:47] + bytes(8) + GOOD[55:],
    "/unknown-method": GOOD.replace(b"\x14\x00\x00\x00\x08\x00", b"\x14\x00\x00\x00\x09\x00"),
    "/html": b"<html>Please sign in</html>",
}


@pytest.fixture
def mirror(monkeypatch):
    """A server of `PAGES` on loopback, which notes what it was `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            self.send_response(200 if self.path in PAGES else 404)
            self.end_headers()
            self.wfile.write(PAGES.get(self.path, b""))

        def log_message(self, *arguments):
            pass

    monkeypatch.delenv("FEDPHM_OFFLINE")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("page", ["/good", "/nested"])
def test_a_download_is_verified_and_made_once(mirror, tmp_path, page):
    for _ in range(2):
        folder = cmapss.fetch(tmp_path / "data", [mirror.url + page], SUMS)
    assert {file.name: file.read_bytes() for file in tmp_path.rglob("*.txt")} == FILES
    assert mirror.asked == [page]

    (folder / "RUL_FD001.txt").write_text("damaged")
    cmapss.fetch(folder, [mirror.url + page], SUMS)
    assert (folder / "RUL_FD001.txt").read_bytes() == FILES["RUL_FD001.txt"]


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ("/altered", "RUL_FD001.txt is missing or fails its checksum"),
        ("/cut", "not a zip archive"),
        ("/corrupt", "a damaged one"),
        ("/unknown-method", "a damaged one"),
        ("/html", "not a zip archive"),
        ("/absent", "404"),
    ],
)
def test_a_bad_mirror_leaves_nothing_and_the_next_is_tried(mirror, tmp_path, page, cause):
    with pytest.raises(DataError, match=f"{page}: .*{cause}"):
        cmapss.fetch(tmp_path / "data", [mirror.url + page], SUMS)
    assert not (tmp_path / "data").exists()
    cmapss.fetch(tmp_path / "data", [mirror.url + page, mirror.url + "/good"], SUMS)
    assert (tmp_path / "data" / "RUL_FD001.txt").exists()


def test_an_oversized_download_is_dropped(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(cmapss, "_MAX_BYTES", 100)
    with pytest.raises(DataError, match="too large"):
        cmapss.fetch(tmp_path, [mirror.url + "/good"], SUMS)


def test_the_command_names_what_stopped_a_download(fedphm, mirror):
    fetch = ("data", "fetch", "--url")
    fedphm(*fetch, mirror.url + "/good", env={"FEDPHM_OFFLINE": 1}).fails("FEDPHM_OFFLINE")
    assert not mirror.asked
    fedphm(*fetch, mirror.url + "/good").fails("fails its checksum", "--url")
    fedphm(*fetch, f"http://127.0.0.1:{free_port()}/").fails("refused")
    fedphm(*fetch, "http://127.0.0.1:port/").fails("port")


def test_the_checksums_are_those_of_nasas_files(real_data):
    lines = (real_data / "cmapss" / "SHA256SUMS").read_text().splitlines()
    assert {name: digest for digest, name in map(str.split, lines)} == cmapss.SHA256


@pytest.mark.parametrize("engines", [1, 7])
def test_a_simulated_fleet_is_seeded_marked_and_in_nasas_format(tmp_path, engines):
    def files(name, seed):
        simulate_fleet(tmp_path / name, engines=engines, seed=seed)
        return [file.read_bytes() for file in sorted((tmp_path / name).glob("*_FD004.txt"))]

    assert files("a", 3) == files("b", 3) != files("c", 4)
    source, config = Source(path=tmp_path / "a"), parse_config({})
    train, test = reader.read_training(source, config), reader.read_test(source, config)
    assert source.simulated
    assert len(train.units) == len(test.units) == engines
    assert (test.left > 0).all()
    assert np.loadtxt(source.path / "train_FD004.txt").shape == (len(train.cycle), 26)


def test_simulating_never_overwrites_and_has_a_limit(fedphm, tmp_path):
    fedphm("data", "simulate", "--out", "fleet", "--engines", 2).succeeds().says("SIMULATED")
    fedphm("data", "simulate", "--out", "fleet").fails("not an empty folder")
    fedphm("data", "simulate", "--out", "huge", "--engines", 10**9).fails("at most")
    assert not (tmp_path / "huge").exists()


def test_troubles_are_written_as_an_airlines_files(fedphm, tmp_path):
    simulate = ("data", "simulate", "--out", "fleet", "--engines", 2, "--trouble")
    fedphm(*simulate, "gremlins").fails("--trouble gremlins", "frozen-feed")
    fedphm(*simulate, "washes", "--task", "gear").fails("--trouble", "--task gear")
    fedphm(*simulate, "washes", "--trouble", "dates").succeeds().says("SIMULATED")
    assert Source(path=tmp_path / "fleet").simulated
    assert (tmp_path / "fleet" / "events.csv").read_text().startswith("unit,time,event\n1,2022-")


@pytest.mark.parametrize("partition", ["modulo", "lifespan"])
def test_split_files_hold_the_shares_of_a_local_run(fedphm, fleet, tmp_path, partition):
    options = ("--nodes", 3, "--partition", partition)
    fedphm("data", "split", "--data", fleet, "--out", "nodes", *options).succeeds()
    task = load_task(parse_config({"partition": partition}))
    for index in range(3):
        own = Source(path=tmp_path / "nodes" / f"node-{index}.csv")
        share = Source(path=fleet, share={"index": index, "of": 3})
        assert own.simulated
        assert (
            len({task.read(s, name="n", min_rows=1).records.fingerprint for s in (own, share)}) == 1
        )


def test_a_split_keeps_ids_censoring_and_other_columns(fedphm, tmp_path):
    rows = "ESN;cycle;EGT;note;failed\n007;2;1,5;a, b;yes\n007;1;;=1+1;no\nB;1;2;;no\n"
    (tmp_path / "own.csv").write_text(rows)
    split = ("data", "split", "--data", "own.csv", "--column", "unit=ESN", "--out", "nodes")
    fedphm(*split).fails("--nodes 4", "2 engines")
    fedphm(*split, "--nodes", 2).succeeds()
    assert [file.read_text() for file in sorted((tmp_path / "nodes").iterdir())] == [
        'unit,cycle,egt,note,failed\n007,1,,\'=1+1,1\n007,2,1.5,"a, b",1\n',
        "unit,cycle,egt,note,failed\nB,1,2,,0\n",
    ]
