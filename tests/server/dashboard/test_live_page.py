"""The live page and the history, as a browser shows them while real runs go on."""

import os
import re
import shutil
import signal
from datetime import UTC, datetime, timedelta
from functools import partial

import httpx
from selenium.webdriver import Keys

from breakage import on_terminal
from browser import address
from deployment import NAMES
from fedphm.views.text import number_text
from fedphm_server.run_folder import RunFolder
from fedphm_server.service import folder_name
from harness import QUICK, free_port, rounds, summary, until

ANY_PORT = ("--dashboard", "127.0.0.1:0")
ENDLESS = ("--rounds", 1000)


def shown_round(browser):
    return int((browser.texts("#round") or ["Round 0"])[0].split()[1])


def advances(browser):
    first = until(lambda: shown_round(browser), "a round on the page")
    until(lambda: shown_round(browser) > first, "the page to advance")


def says(browser, selector, text):
    until(lambda: text in " ".join(browser.texts(selector)), f"{selector} to say {text!r}")


def test_the_page_follows_a_run_on_an_axis_that_fits_and_keeps_a_selection(
    fedphm, browser, fleet, tmp_path
):
    options = (*ENDLESS, "--local-epochs", 1, "--nodes", 3, *ANY_PORT)
    run = fedphm("run", "--data", fleet, "--out", "run", *options)
    browser.get(url := address(run))
    advances(browser)
    assert browser.texts("#stage") == ["Training"]
    assert browser.texts(".stage span")[0].endswith(" left")
    assert browser.texts(".nodes .pill") == ["online"] * 3
    labels = browser.find_elements("css selector", ".axis.x text")
    assert int(labels[0].get_attribute("textContent")) <= shown_round(browser)

    first = browser.read_chart("#curves", Keys.HOME)
    assert first[0] == "round 1"
    browser.execute_script("getSelection().selectAllChildren(document.querySelector('tbody th'))")
    advances(browser)
    assert browser.execute_script("return getSelection().toString()") == "node-0"
    assert browser.readout("#curves") == first

    run.children()[0].kill()
    says(browser, "td.note", "missed round")
    assert browser.texts(".nodes .pill") == ["offline", "online", "online"]
    assert browser.texts(".nodes tbody th")[:1] == list(rounds(tmp_path / "run")[-1]["left_out"])
    assert browser.requests() == {url, url + "live.js", url + "events?page=run"}
    assert browser.complaints() == []


def test_a_revoked_node_is_marked_on_the_charts_and_stays_revoked(site, browser):
    site.invite(*NAMES)
    server = site.server(*ENDLESS, *ANY_PORT)
    browser.get(address(server))
    site.nodes(*NAMES)
    says(browser, ".tiles", "Validation on 3 nodes")
    site.start("revoke", "home", "bravo").succeeds()
    says(browser, ".tiles", "Validation on 2 nodes")
    change = next(r["round"] for r in rounds(site.run) if len(r["validators"]) == 2)
    mark = f"from round {change} on 2 nodes"
    assert browser.texts(".legend .event")[0] == f"{mark}, without bravo"
    assert len(browser.find_elements("css selector", "figure:first-child .mark.event path")) == 1
    assert "a jump there is not learning" in browser.texts(".chart-note")[0]
    advances(browser)
    assert browser.texts(".nodes .pill") == ["revoked", "online", "online"]

    server.signal(signal.SIGTERM)
    server.wait()
    browser.get((site.run / "operator.html").as_uri())
    assert browser.texts(".nodes .pill")[0] == "revoked"
    browser.get((site.run / "report.html").as_uri())
    assert browser.texts(".legend .event")[0] == mark
    assert not any(name in browser.page_source for name in ("bravo", "charlie"))


def test_a_wait_says_how_many_are_needed_until_when_and_what_happens_then(site, browser):
    site.invite(*NAMES)
    browser.get(address(site.server(*ENDLESS, "--wait", 7200, *ANY_PORT)))
    nodes = site.nodes(*NAMES[:2])
    says(browser, "#waiting", "as soon as 3 nodes are here; it has 2. Still awaited: charlie")
    (text,) = browser.texts("#waiting")
    assert text.endswith("Then it starts if at least 2 are here, and otherwise stops.")
    deadline = datetime.fromisoformat(re.search(r"until (.*) UTC", text)[1]).replace(tzinfo=UTC)
    assert timedelta(minutes=110) < deadline - datetime.now(UTC) <= timedelta(hours=2)

    site.node("charlie")
    advances(browser)
    for node in nodes:
        node.kill()
    says(browser, "#waiting", "goes on as soon as 2 nodes are here; it has 1")
    assert browser.texts("#waiting")[0].endswith("Then it stops. The rounds so far are saved.")


def test_the_page_says_when_updates_stop_and_recovers_from_a_freeze_and_a_resume(site, browser):
    site.invite("alpha")
    page = ("--dashboard", f"127.0.0.1:{free_port()}")
    browser.get(address(server := site.server(*ENDLESS, *page)))
    node = site.node("alpha")
    advances(browser)

    server.signal(signal.SIGSTOP)
    until(lambda: browser.shows("#lost"), "the page to miss its updates")
    assert browser.texts(".stage") == ["No updates"]
    server.signal(signal.SIGCONT)
    until(lambda: not browser.shows("#lost"), "the page to go on")

    server.signal(signal.SIGTERM)
    server.wait()
    says(browser, "#stage", "Stopped")
    stopped = shown_round(browser)
    # The signal may fall between writing a record and showing it.
    assert rounds(site.run)[-1]["round"] - stopped in (0, 1)
    server = site.server("--resume", *page)
    until(lambda: shown_round(browser) > stopped, "the page to show the resumed run")
    assert not browser.shows("#over")

    node.kill()
    server.kill()
    until(lambda: browser.shows("#lost"), "the page to miss its server")


def test_a_finished_runs_page_leads_to_its_report_and_model_after_the_server_has_gone(
    site, browser, tmp_path
):
    site.invite("alpha")
    browser.get(address(server := site.server("--rounds", 2, *ANY_PORT)))
    site.node("alpha", "--once")
    server.succeeds()
    until(lambda: browser.shows("#over"), "the page to say that the server has ended")
    assert browser.texts("#stage") == ["Finished"]
    opening, live = browser.texts(".lead")[0], browser.current_window_handle

    saving = {"behavior": "allow", "downloadPath": str(tmp_path)}
    browser.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
    browser.find_element("link text", "Download the model").click()
    until((model := tmp_path / "model.safetensors").exists, "the download")
    assert model.read_bytes() == (site.run / model.name).read_bytes()

    browser.find_element("link text", "Open the report").click()
    (report,) = until(lambda: set(browser.window_handles) - {live}, "the report to open")
    browser.switch_to.window(report)
    says(browser, ".brand", "run report")
    assert browser.texts(".lead")[0] == opening
    assert browser.read_chart("#curves", Keys.HOME)[0] == "round 1"
    browser.close()
    browser.switch_to.window(live)


def test_on_a_terminal_the_demo_ends_with_a_link_that_opens(fedphm, browser, fleet):
    screen, device = os.openpty()
    options = ("--data", fleet, "--out", "a run", "--nodes", 1, *QUICK, *ANY_PORT)
    demo = fedphm("demo", *options, prepare=partial(on_terminal, os.ttyname(device)))
    shown = b""
    while not (link := re.search(rb"report: (file:\S+)\r\n$", shown)):
        shown += os.read(screen, 1 << 16)
    demo.succeeds()
    for descriptor in (screen, device):
        os.close(descriptor)
    browser.get(link[1].decode())
    assert browser.texts("#stage") == ["Finished"]


def test_between_runs_the_page_gives_each_run_the_trend_and_the_next_start(site, browser, runs):
    starts = [datetime.now(UTC) - timedelta(days=days) for days in (61, 31, 1)]
    first, second, failed = (site.run / folder_name(start) for start in starts)
    for folder in (first, second):
        shutil.copytree(runs / "prox", folder)
    failed.mkdir()
    RunFolder(failed).give_up("no quorum")
    site.invite("alpha")
    server = site.server("--every", "30d", *ANY_PORT).says("next run at")
    browser.get(url := address(server))

    says(browser, "#next", f"{starts[2] + timedelta(days=30):%Y-%m-%d %H:%M} UTC")
    assert browser.texts("#runs .pill") == ["failed", "finished", "finished"]
    assert "failed: no quorum" in browser.texts("#state .notice.bad")[0]
    error = number_text(summary(first)["test"]["last_cycle"]["rmse"])
    assert error in browser.texts("#runs tbody tr")[2]
    heading, line, *_ = browser.read_chart("#curves", Keys.HOME)
    assert (heading, error in line) == (f"{starts[0]:%Y-%m-%d %H:%M}", True)
    site.node("alpha")
    says(browser, "#nodes .pill", "online")
    metrics = httpx.get(url + "metrics", trust_env=False).text
    due = re.search(r"\nfedphm_next_run_timestamp_seconds (\S+)", metrics)[1]
    assert float(due) == int(starts[2].timestamp()) + 30 * 86_400

    browser.find_element("link text", "report").click()
    says(browser, ".brand", "run report")
    assert browser.read_chart("#curves", Keys.HOME)[0] == "round 1"
    assert browser.complaints() == []


def test_an_open_page_moves_from_a_scheduled_run_to_the_history(site, browser):
    site.invite("alpha")
    browser.get(address(site.server("--every", "1d", "--rounds", 2, *ANY_PORT)))
    says(browser, "#stage", "Waiting for nodes")
    site.node("alpha")
    says(browser, "#stage", "Between runs")
    assert browser.texts("#runs .pill") == ["finished"]
