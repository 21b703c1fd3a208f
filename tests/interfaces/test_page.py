"""The gateway's page, in real Chromium."""

import re

import pandas as pd
import pytest

from nearkin import Recommender
from tests.conftest import missing
from tests.interfaces.conftest import MARKUP, PUBLIC_TOKEN, TOKEN, gateway_for, on_path
from tests.servers import free_address, serve
from tests.training import train_classifier, train_recommender

try:
    from playwright.sync_api import expect, sync_playwright
except ModuleNotFoundError:
    sync_playwright = None

TITLES = ".ranked .about > .link"


@pytest.fixture(scope="module")
def browser():
    if not sync_playwright:
        missing("Playwright is not installed: run `make test-tools`")
    chromium = on_path("chromium", "chromium-browser", "google-chrome")
    expect.set_options(timeout=20_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A page of a phone's size. A script error or horizontal overflow fails the test."""
    page, errors = browser.new_page(viewport={"width": 360, "height": 740}), []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and errors.append(line.text))
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert not errors
    page.close()


def test_values_move_the_vote_and_the_plot(page, gateway):
    page.goto(f"http://{gateway.address}")
    winner = page.locator(".winner strong")
    expect(winner).to_have_text("versicolor")
    page.get_by_label("petal_length, as a slider").press("Home")
    page.get_by_label("petal_width", exact=True).fill("0.2")
    expect(winner).to_have_text("setosa")
    page.get_by_label("Neighbours that vote").fill("5")
    for selector, count in [(".voter", 5), (".other", 145), ("tbody tr", 5)]:
        expect(page.locator(selector)).to_have_count(count)

    plot = page.locator(".plot")
    plot.click(position={"x": plot.bounding_box()["width"] - 40, "y": 40})
    expect(winner).to_have_text("virginica")
    page.get_by_label("sepal_width", exact=True).fill("900")
    expect(page.locator(".warning")).to_contain_text("far outside")
    page.get_by_label("sepal_width", exact=True).fill("")
    expect(page.get_by_role("alert")).to_contain_text("'sepal_width': the value is missing")


def test_rating_by_keyboard_changes_the_list_and_stores_nothing(page, gateway, films_server):
    called = set()
    page.on("request", lambda request: called.add(request.url.partition("/v1/recommender/")[2]))
    page.goto(f"http://{gateway.address}/#recommender")
    expect(page.get_by_role("heading", name="Popular")).to_be_visible()
    page.get_by_label("Search items").fill("cafe")
    star = page.get_by_role("region", name="Search").get_by_label("Rate 5: Café (1990)")
    expect(star).to_be_visible()
    page.wait_for_load_state("networkidle")
    for key in ["Tab"] * 6 + ["Enter"]:
        page.keyboard.press(key)
    expect(star).to_be_focused()
    with Recommender(films_server.address) as films:
        picks = films.recommend(history={"7": 5}).items
        expect(page.locator(TITLES)).to_have_text([item.title for item in picks])
        expect(page.locator(".because").first).to_have_text("Because you liked Café (1990)")

        page.locator(TITLES).first.press("Enter")
        expect(page.get_by_role("heading", name=f"Similar to {picks[0].title}")).to_be_focused()
        expect(page.locator(TITLES)).to_have_text([i.title for i in films.similar(picks[0].id)])
        page.get_by_role("button", name="Back").click()
        star.click()
        expect(page.get_by_role("heading", name="Popular")).to_be_visible()

        page.get_by_label("User id").fill("9")
        page.keyboard.press("Enter")
        page.get_by_label("Genre").select_option("Comedy")
        comedies = films.recommend("9", genres=["Comedy"]).items
        expect(page.locator(TITLES)).to_have_text([item.title for item in comedies])
    page.get_by_label("User id").fill("nobody")
    page.get_by_role("button", name="Look up").click()
    expect(page.get_by_role("alert")).to_contain_text("'nobody'")
    assert "recommend" in called
    assert not called & {"rate", "unrate"}


def test_a_token_texts_and_a_server_that_is_down(page, parcels_server):
    with gateway_for(parcels_server.address, free_address()) as gateway:
        page.goto(f"http://{gateway.address}")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        page.get_by_label("weight", exact=True).fill("")
        page.get_by_role("button", name=MARKUP).click()
        page.get_by_role("button", name="False").click()
        expect(page.locator(".winner strong")).to_have_text("-1")
        expect(page.locator("tbody tr").first).to_contain_text(MARKUP)
        page.get_by_label("Horizontal axis").select_option("colour")
        expect(page.locator(".plot")).to_contain_text("grün")
        assert TOKEN not in page.content()
        assert page.locator("main img").count() == 0
        page.get_by_role("link", name="Recommender").click()
        expect(page.get_by_role("alert")).to_contain_text("nearkin serve recommender")


def test_the_public_token(page, parcels_server, films_folder):
    with (
        serve("recommender", films_folder, env={"NEARKIN_PUBLIC_TOKEN": PUBLIC_TOKEN}) as films,
        gateway_for(parcels_server.address, films.address) as gateway,
    ):
        page.goto(f"http://{gateway.address}")
        page.get_by_label("Token").fill(PUBLIC_TOKEN)
        page.keyboard.press("Enter")
        expect(page.get_by_text("Fill in colour")).to_be_visible()
        page.get_by_label("colour", exact=True).fill("red")
        page.get_by_label("fragile", exact=True).fill("False")
        expect(page.locator(".winner strong")).to_have_text("10")
        page.get_by_role("link", name="Recommender").click()
        expect(page.locator(TITLES)).to_have_count(10)
        expect(page.get_by_label("User id")).to_have_count(0)
        assert not any(page.get_by_role("alert").all_inner_texts())


def test_hidden_rows_and_clicks_without_titles(page, tmp_path):
    table = pd.DataFrame({"x": [0.1, 0.2, 0.3, 5.1, 5.2, 5.3], "y": [MARKUP] * 3 + ["b"] * 3})
    train_classifier(table, tmp_path / "table", label="y", k=1)
    pairs = [(user, item) for user in range(9) for item in (MARKUP, f"a{user % 3}", f"b{user % 2}")]
    clicks = pd.DataFrame(pairs, columns=["user", "item"])
    train_recommender(clicks, tmp_path / "clicks", method="cosine")
    with (
        serve("classifier", tmp_path / "table", "--hide-rows") as classifier,
        serve("recommender", tmp_path / "clicks") as recommender,
        gateway_for(classifier.address, recommender.address) as gateway,
    ):
        page.goto(f"http://{gateway.address}")
        expect(page.locator(".winner strong")).to_have_text(MARKUP)
        expect(page.get_by_text("rows are kept private")).to_be_visible()
        page.get_by_role("link", name="Recommender").click()
        page.get_by_label(f"Like: Item {MARKUP}").click()
        expect(page.locator(".because").first).to_have_text(f"Because you liked Item {MARKUP}")
        assert page.locator("main img").count() == 0


def test_another_sites_page_cannot_write(page, gateway, films_server):
    """The other site is the gateway under a second host name, at a URL with no CSP header."""
    page.goto(f"http://localhost:{gateway.address.split(':')[1]}/nothing")
    url = f"http://{gateway.address}/v1/recommender/forget"
    with page.expect_response(re.compile("forget")) as sent:
        options = {"method": "POST", "mode": "no-cors", "body": '{"user_id": "9"}'}
        page.evaluate("given => { fetch(...given) }", [url, options])
    assert sent.value.status == 403
    with Recommender(films_server.address) as films:
        assert len(films.history("9")) == 12
    page.goto("about:blank")
