"""The airline's pages in headless Chromium."""

import io

import pandas as pd
import pytest
from selenium.webdriver import Keys

from airline import Served, model, records, write_node
from browser import chromium
from fedphm_client.deliveries import keep_model
from harness import until

SCRIPT = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, airline):
    browser.complaints(), browser.requests()
    browser.set_width(1280)
    browser.get(airline.link)
    yield browser
    assert browser.complaints() == []
    assert all(url.startswith(airline.address) for url in browser.requests())


def units(page):
    return page.texts(".engines tbody th")


def click(page, text):
    page.find_element("partial link text", text).click()


def test_the_fleet_shows_the_apis_engines_with_ids_and_names_as_text(page, airline):
    engines = airline.json("api/engines")["engines"]
    assert "token" not in page.current_url
    assert units(page) == [each["unit"] for each in engines]
    assert page.texts(".engines .left")[0] == f"{engines[0]['rul']:.0f}"
    assert page.texts(".statuses b")[0] == str(sum(each["status"] == "urgent" for each in engines))
    assert page.texts("img") == []
    click(page, SCRIPT)
    assert page.texts("h1") == [f"Engine {SCRIPT}"]
    assert "<b>EGT</b>" in page.texts(".sensors tbody th")
    assert page.texts("img") == []


def test_searching_sorting_and_the_horizon_carry_into_the_download(page, airline):
    page.find_element("name", "search").send_keys("esn-11")
    until(lambda: len(units(page)) == 10, "the search")
    page.find_element("name", "within").send_keys(Keys.CONTROL, "a", Keys.NULL, "50")
    until(lambda: "within 50 cycles" in page.texts(".lead")[0], "the horizon")
    for _ in range(2):
        page.find_element("css selector", "thead a").click()
    assert units(page) == [f"ESN-{number}" for number in range(119, 109, -1)]
    download = airline.get(page.find_element("link text", "Download CSV").get_attribute("href"))
    table = pd.read_csv(io.StringIO(download.text))
    assert (table["unit"].tolist(), "risk_50" in table) == (units(page), True)
    assert "\n'=1+1," in airline.get("fleet.csv").text


def test_a_stale_feed_is_one_click_away_and_explained(page):
    click(page, "cannot be trusted")
    assert {"ESN-70", "ESN-71", "ESN-72"} <= set(units(page))
    click(page, "ESN-70")
    assert any(text.startswith("Stale feed.") for text in page.texts(".notice"))


def test_an_urgent_engine_has_its_charts_and_its_driving_sensors(page, airline):
    engine = next(each for each in airline.json("api/engines")["engines"] if each["drivers"])
    click(page, engine["unit"])
    sensors = [each["sensor"] for each in engine["drivers"]]
    assert page.texts("figcaption") == ["Forecast over time", "Chance of lasting", *sensors]
    assert len(page.texts(".drawing")) == 2 + len(sensors)
    click(page, "sensor_21")
    assert page.texts("figcaption")[-1] == "sensor_21"


def test_a_shorter_turnaround_needs_fewer_spares(page):
    click(page, "Planning")
    spares = page.texts('[data-label="Spares needed"]')
    page.find_element("name", "turnaround").send_keys("7")
    until(lambda: "turnaround of 7 days" in page.texts(".lead")[0], "the turnaround")
    assert int(page.texts('[data-label="Spares needed"]')[-1]) < int(spares[-1])
    page.find_element("name", "period").send_keys("900")
    until(lambda: "cannot be planned" in page.texts("#refused")[0], "the refusal")
    assert all("422" in each for each in page.complaints())


def test_trust_fills_in_by_itself(page):
    click(page, "Trust")
    until(lambda: page.texts("#backtest table"), "the back-test")
    assert "The latest model was rejected" in page.texts("#model")[0]
    assert "14 of the 17 columns" in page.texts("#check")[0]
    assert "1.5 kB" in page.texts("#node")[0]


def test_no_page_overflows_a_phone(page, airline):
    page.set_width(360)
    for path in ("", "engine?unit=ESN-70", "planning", "trust"):
        page.get(airline.address + path)
        assert not page.overflows(), path


def test_an_open_page_asks_for_the_token_follows_the_node_and_tells_of_a_lost_server(
    browser, fedphm, tmp_path
):
    node = write_node(tmp_path, records().test.query("unit < 66"))
    served = Served(fedphm, "acme.toml", token="a chosen token")
    browser.get(served.address)
    browser.find_element("name", "token").send_keys("a chosen token", Keys.ENTER)
    until(lambda: browser.texts("h1") == ["No forecasts yet"], "the sign-in")
    keep_model(node, "good", model().to_bytes())
    until(lambda: len(units(browser)) == 5, "the forecasts")
    assert not browser.shows("#lost")
    served.command.kill()
    browser.find_element("name", "search").send_keys("6")
    until(lambda: browser.shows("#lost"), "the notice")
    assert len(units(browser)) == 5
