"""The gateway's page, in real browsers. As one file, its tests share browsers and servers."""

import json
import os
import shutil
import subprocess
from contextlib import ExitStack

import pandas as pd
import psutil
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.common.keys import Keys
from sklearn.datasets import load_iris

from nearkin import Classifier, Recommender
from nearkin_common.registry import ModelFolder
from tests.browser import EVERYWHERE, SIZES, shown_in
from tests.interfaces.conftest import MARKUP, PUBLIC_TOKEN, READ_TOKEN, ROOT, TOKEN, gateway_for
from tests.servers import free_address, serve
from tests.training import train_classifier

LABEL = ".vote:not([aria-busy=true]) strong"
TITLES = ".results:not([aria-busy=true]) .about > .link"
YOURS = ".chosen.rated .link"
SEARCH, USER = "[aria-label='Search items']", "[aria-label='User id']"
SEPAL_LENGTH, SEPAL_WIDTH, PETAL_LENGTH, PETAL_WIDTH = (f"#feature-{n}" for n in range(4))
MESSAGE, OPENED, HOUR, EMBEDDING, CHANNEL, AMOUNT = (f"#feature-{n}" for n in range(6))


def star(place, rating, title):
    return f"{place} [aria-label='Rate {rating}: {title}']"


def sent(tab):
    """The request behind the answer, from its curl command."""
    command = tab.run("return document.querySelector('.curl code')?.textContent")
    return command and json.loads(command.partition("-d '")[2][:-1])


def sign_in(tab, token):
    tab.type("[type=password]", token + Keys.ENTER)


def address_holds(tab, text):
    tab.until(lambda: text in tab.driver.current_url)


def titles(picks):
    return [item.title for item in picks.items]


def is_marked(tab, field):
    return tab.find(field).get_attribute("aria-invalid") == "true"


# Numbers


@shown_in(*EVERYWHERE)
def test_numbers_are_read_as_people_type_them(tab, site):
    tab.open(site)
    tab.expect(LABEL, ["versicolor"])
    tab.type(PETAL_LENGTH, "4,5")
    tab.expect(f"{PETAL_LENGTH}-note", ["Read as 4.5"])
    tab.expect(LABEL, ["versicolor"])  # 45 would be virginica
    assert sent(tab)["features"]["petal_length"] == 4.5
    for keys, problem in [
        ("36-37", "This is not a number."),
        ("long", "This is not a number."),
        ("1,234", "Is that 1234 or 1.234? Type one of those."),
        ("", "This needs a value."),
    ]:
        tab.type(PETAL_LENGTH, keys)
        tab.expect(f"{PETAL_LENGTH}-note", [problem])
        assert is_marked(tab, PETAL_LENGTH)
        assert (tab.texts(".vote strong"), sent(tab)) == ([], None)


def test_spellings_of_numbers(tab, site):
    numbers = {"4.5": 4.5, " -4,5 ": -4.5, "−3": -3, "+,5": 0.5, "4,": 4, "2E-3": 0.002}
    numbers |= {"1.234": 1.234, "0,123": 0.123, "1234,567": 1234.567, "1,2345": 1.2345}
    numbers |= {"1,234.5": 1234.5, "1.234,5": 1234.5, "1 234,5": 1234.5, "1'234": 1234}
    numbers |= {"1,234,567": 1234567, "1.234.567": 1234567, "1\u202f234": 1234}
    refused = ["", "-", ".", "--1", "12,345", "1,2,3", "1,234,5", "4 5", "1.2.3", "0x10", "5%"]
    refused += ["1e999", "Infinity", "NaN", "10²", "5 kg", "1/2"]
    tab.open(site)
    read = tab.run(
        "return import('./page/lib/numbers.js')"
        ".then(({ readNumber }) => arguments[0].map((text) => readNumber(text).value ?? null))",
        [*numbers, *refused],
    )
    assert dict(zip([*numbers, *refused], read, strict=True)) == numbers | dict.fromkeys(refused)


# The address


@shown_in("chromium-phone", "firefox-desktop")
def test_the_view_and_the_input_survive_reload_and_back(tab, site, films_server):
    with Recommender(films_server.address) as films:
        dramas = films.recommend(history={"7": 5}, genres=["Drama"])
        product = dramas.items[0]
        alike = films.recommend(history={"7": 5}, genres=["Drama"], viewing=product.id)
    tab.open(site)
    tab.type(PETAL_LENGTH, "1,4")
    tab.click("nav a", "Recommender")
    tab.type(SEARCH, "caf")
    tab.click(star(".search", 5, "Café (1990)"))
    tab.pick("[aria-label=Genre]", "Drama")
    tab.expect(TITLES, titles(dramas))
    tab.click(TITLES)
    address_holds(tab, f"viewing={product.id}")

    tab.reload()
    tab.expect("#list-title", [f"More like {product.title}"])
    tab.expect(TITLES, titles(alike))
    tab.expect(YOURS, ["Café (1990)"])
    tab.expect(f"{SEARCH}, [aria-label=Genre]", ["caf", "Drama"])

    tab.click(star("#list-title", 2, product.title))
    tab.driver.back()
    tab.expect("#list-title, [aria-label=Genre]", ["For you", "Drama"])
    tab.expect(YOURS, ["Café (1990)", product.title])
    tab.driver.back()
    tab.expect("[aria-label=Genre]", [""])
    tab.driver.back()
    tab.expect(PETAL_LENGTH, ["1,4"])

    tab.driver.get(f"{site}#recommender?rated.5=4")  # pasted over the old address
    tab.expect(YOURS, ["Hamlet (1948)"])


# Rows under the pointer


@shown_in("chromium-desktop", "firefox-desktop")
def test_rows_stay_put_under_the_mouse(tab, site):
    tab.open(f"{site}#recommender?rated.5=4&rated.6=4&rated.7=4")
    yours = ["Hamlet (1948)", "Hamlet (1996)", "Café (1990)"]
    tab.expect(YOURS, yours)
    tab.click(star(".chosen", 2, yours[0]))
    tab.click(star(".chosen", 4, yours[1]))  # takes it back
    tab.expect(".gone .link", [yours[1]])
    assert tab.texts(YOURS) == yours

    listed = tab.expect(TITLES, 10)
    tab.click(star(".ranked", 5, listed[0]))
    tab.expect("#dock", "Your list has changed")
    tab.expect(TITLES, listed)
    assert tab.texts(YOURS) == [yours[0], yours[2], listed[0]]
    assert [entry["rating"] for entry in sent(tab)["history"]] == [2, 4, 5]

    tab.actions().move_to_element(tab.find("h1")).perform()
    tab.until(lambda: listed[0] not in tab.texts(".about > .link"))


@shown_in("chromium-desktop", "firefox-desktop")
def test_a_double_click_rates_one_film_once(tab, site):
    def double_click():
        """False if the machine was so busy that the browser took it for two clicks."""
        tab.open(f"{site}#recommender")
        first = tab.expect(TITLES, 10)[0]
        tab.run("addEventListener('dblclick', () => (window.isDouble = true))")
        tab.actions().double_click(tab.find(star(".ranked", 5, first))).perform()
        return tab.run("return window.isDouble") and first

    first = tab.until(double_click)
    assert tab.texts(f"{YOURS}, .gone") == [first]


@shown_in("chromium-phone", "firefox-phone")
def test_rows_stay_put_under_a_finger(tab, site):
    tab.open(f"{site}#recommender?rated.7=5")
    listed = tab.expect(TITLES, 10)
    button = tab.reach(star(".ranked", 5, listed[0]))
    top = "return arguments[0].getBoundingClientRect().top"
    before = tab.run(top, button)
    finger = ActionBuilder(tab.driver, mouse=PointerInput("touch", "finger"), duration=0)
    finger.pointer_action.move_to(button).pointer_down().pointer_up()
    finger.perform()
    tab.expect("#dock", "Your list has changed")
    assert tab.texts(YOURS) == ["Café (1990)", listed[0]]  # that card, above the list, has grown
    tab.until(lambda: abs(tab.run(top, button) - before) < 1)
    tab.click("#dock button", "Show it")
    assert listed[0] not in tab.expect(TITLES, 10)


# A server that comes and goes


def test_the_page_tells_of_outages_tokens_and_versions_and_recovers(
    browsers, iris_folder, films_folder
):
    """Each browser watches one service. It recovers with no help but a token."""
    tabs = {"classifier": browsers("chromium"), "recommender": browsers("firefox")}
    folders = {"classifier": iris_folder, "recommender": films_folder}
    addresses = {name: free_address() for name in [*tabs, "gateway"]}
    rows, films = tabs.values()
    rows.resize(*SIZES["desktop"])
    films.resize(*SIZES["phone"])

    def start_gateway():
        *servers, own = addresses.values()
        return running.enter_context(gateway_for(*servers, listen=own))

    def start_servers(**env):
        servers = (serve(name, folders[name], listen=addresses[name], env=env) for name in tabs)
        return [running.enter_context(server) for server in servers]

    def both_say(notice):
        for name, tab in tabs.items():
            tab.expect("#dock .notice", notice.format(name))
            tab.see("#dock .notice")

    def both_answer():
        rows.expect(f"{PETAL_LENGTH}, {LABEL}", ["1,4", "setosa"])
        films.expect(TITLES, 10)
        films.expect(f"{SEARCH}, {YOURS}, #list-title", ["ham", "Café (1990)", "For you"])

    def neither_looks_current():
        assert rows.texts(LABEL) == films.texts(TITLES) == []

    with ExitStack() as running:
        gateway = start_gateway()
        for name, tab in tabs.items():
            tab.open(f"http://{gateway.address}/#{name}?rated.7=5")
            running.callback(tab.leave)
            tab.expect(".absent", f"nearkin serve {name}")
        servers = start_servers()
        rows.type(PETAL_LENGTH, "1,4")
        films.type(SEARCH, "ham")
        both_answer()

        processes = [psutil.Process(server.process.pid) for server in servers]
        with ExitStack() as frozen:
            for process in processes:
                process.suspend()
                frozen.callback(process.resume)
            rows.type(PETAL_WIDTH, "0.2")
            films.click(star(".chosen", 4, "Café (1990)"))
            both_say("Waiting for the {}")
            neither_looks_current()
        both_answer()

        gateway.kill()
        rows.type(PETAL_WIDTH, "0.3")
        films.click(star(".chosen", 5, "Café (1990)"))
        both_say("The gateway does not answer")
        for server in servers:
            server.kill()
        start_gateway()
        both_say("Cannot reach the {}")
        neither_looks_current()

        start_servers(NEARKIN_TOKEN=TOKEN)
        both_say("The {} needs a token")
        sign_in(rows, "mistyped")
        rows.expect("#dock .problem", ["The classifier does not know this token."])
        for tab in tabs.values():
            sign_in(tab, TOKEN)
            tab.expect("#dock .notice", 0)
        both_answer()

        rows.expect(".other, .voter", 150)
        train_classifier(fewer_irises(), iris_folder, k=5)
        folder = ModelFolder(films_folder)
        folder.publish(folder.current().load())
        both_say("The {} now serves v2")
        both_answer()
        rows.expect(".other, .voter", 120)
        rows.expect(".voter", 5)
        for tab in tabs.values():
            assert tab.texts(".facts li")[-1] == "v2"
            assert TOKEN not in tab.driver.current_url + tab.driver.page_source


def fewer_irises():
    iris = load_iris()
    names = ["sepal_length", "sepal_width", "petal_length", "petal_width"]
    table = pd.DataFrame(iris.data, columns=names).assign(species=iris.target_names[iris.target])
    return table[table.index % 5 > 0]


# Beside its cause


@shown_in("chromium-desktop", "firefox-phone")
def test_errors_and_warnings_stand_beside_their_field(tab, proxied):
    tab.open(proxied)
    sign_in(tab, READ_TOKEN)
    tab.expect(LABEL, 1)
    last = "#feature-45"
    for field, keys, note, is_error in [
        (OPENED, "soon", "'soon' is not a date", True),
        (HOUR, "25:00", "'25:00' is not a time of day", True),
        (EMBEDDING, "1, 0", "This needs 3 numbers, and has 2.", True),
        (AMOUNT, "none", "This is not a number.", True),  # though it may be missing
        (last, "9000", "'sensor_40' is far outside its range (", False),
    ]:
        tab.type(field, keys)
        tab.expect(f"{field}-note", note)
        assert is_marked(tab, field) == is_error
        tab.see(field)
        tab.see(f"{field}-note")
        if is_error:
            tab.click("button", "Reset")
    assert not tab.in_view(".winner")
    tab.expect("#dock .peek", "far outside the data")
    tab.click("#dock .peek")
    tab.see(".winner")


@shown_in("chromium-phone", "firefox-phone")
def test_a_list_that_changes_out_of_view_is_shown(tab, site):
    tab.open(f"{site}#recommender")
    tab.type(SEARCH, "film")
    tab.expect(".search .items:not([aria-busy=true]) li", 6)
    tab.click(".search [title='Rate 5']")
    tab.expect("#list-title", ["For you"])
    assert not tab.in_view(TITLES)
    tab.expect("#dock .peek", f"Your list: {tab.expect(TITLES, 10)[0]}")
    tab.click("#dock .peek")
    tab.see(TITLES)

    tab.type(USER, "nobody" + Keys.ENTER)
    tab.expect("#user-note", "'nobody'")
    assert is_marked(tab, USER)
    tab.see("#user-note")


# Less usual models and visitors


def test_middling_ratings_get_a_hint(tab, site):
    tab.open(f"{site}#recommender?rated.5=3&rated.6=3&rated.7=3")
    tab.expect(".chosen .note", "A like is a rating of 4 or more")
    tab.click(star(".chosen", 4, "Café (1990)"))
    tab.expect(".because", "Because you liked Café (1990)")
    assert tab.texts(".chosen .note") == []


def test_with_one_service_the_page_opens_on_that_one(tab, films_server):
    with gateway_for(free_address(), films_server.address) as gateway:
        tab.open(f"http://{gateway.address}")
        tab.expect(TITLES, 10)
        assert tab.texts(".absent, .down, .problem") == []
        tab.click("nav a", "Overview")
        tab.expect(".classifier .absent", "nearkin serve classifier")
        tab.expect(".recommender .verdict", ["served"])


def test_hidden_rows_of_a_model_of_the_first_release(tab, tmp_path):
    """That model gives no plausible labels either."""
    folder = shutil.copytree(ROOT / "tests/formats/1/classifier", tmp_path / "model")
    with Classifier.load(folder) as model:
        features = model.info().features
        row = [each.categories[0] if each.categories else each.median for each in features]
        label = model.classify(row).label
    with (
        serve("classifier", folder, "--hide-rows") as server,
        gateway_for(server.address, free_address()) as gateway,
    ):
        tab.open(f"http://{gateway.address}")
        tab.expect(".vote", "Fill in")
        tab.expect("main", "rows are kept private")
        assert tab.texts(".problem, [aria-invalid=true]") == []
        for place, value in enumerate(row):
            tab.type(f"#feature-{place}", str(value))
        tab.expect(LABEL, [label])
        assert tab.texts(".problem, .plausible, .plot") == []


@shown_in("chromium-desktop", "firefox-phone")
def test_a_wide_mixed_table_opens_on_an_example_and_hides_no_column(tab, proxied):
    tab.open(proxied)
    sign_in(tab, READ_TOKEN)
    tab.expect(LABEL, 1)
    assert tab.texts(".problem") == []
    assert len(tab.texts(".fields label")) == 46

    tab.type(MESSAGE, "password login locked out")
    tab.type(EMBEDDING, "[0 0 1]")
    tab.type(HOUR, "11:30")
    tab.type(OPENED, "2026-02-03")
    tab.pick(CHANNEL, "chat")
    tab.type(AMOUNT, "")
    tab.expect(LABEL, [MARKUP])
    tab.expect(".plausible", [f"Plausible at 95%: only {MARKUP}"])
    typed = ["password login locked out", "2026-02-03", "11:30", [0, 0, 1], "chat", None]
    assert list(sent(tab)["features"].values())[:6] == typed

    tab.click("button", "Show all 12 neighbours and 45 features")
    tab.expect("tbody tr", 12)
    assert tab.texts("th")[-1] == "sensor_40"
    tab.pick("[aria-label='Horizontal axis']", "opened")
    tab.pick("[aria-label='Vertical axis']", "channel")
    tab.until(lambda: "2026-0" in tab.find(".plot").text and "chat" in tab.find(".plot").text)
    assert tab.texts("main img") == []


def test_a_user_id_with_spaces(tab, proxied):
    tab.open(f"{proxied}#recommender")
    sign_in(tab, READ_TOKEN)
    tab.type(USER, " ada lovelace " + Keys.ENTER)
    tab.expect("#list-title", ["For user ada lovelace"])
    tab.expect(".because", "Bought before")
    address_holds(tab, "user=ada+lovelace")


def test_the_public_token(tab, proxied):
    tab.open(f"{proxied}#recommender?rated.mug-0=")
    sign_in(tab, PUBLIC_TOKEN)
    tab.expect(YOURS, ["red mug"])
    tab.expect(".because", "Because you liked red mug")
    assert tab.texts(f"{USER}, .problem, .denied, [aria-expanded]") == []
    tab.click("nav a", "Classifier")  # the token serves for both
    tab.expect(".vote", "Fill in message, opened and 43 more")
    assert tab.texts(".problem, .denied") == []
    tab.click("nav a", "Overview")
    tab.expect(".denied p", ["This needs the full token."] * 2)


# What the page is for


@shown_in("chromium-desktop", "firefox-desktop")
def test_sliders_and_the_plot_move_the_row(tab, site):
    tab.open(site)
    tab.find("[aria-label='petal_length, as a slider']").send_keys(Keys.HOME)
    tab.expect(f"{PETAL_LENGTH}, {LABEL}", ["1", "setosa"])
    tab.type("#k", "5")
    for selector, count in [(".voter", 5), (".other", 145), ("tbody tr", 5)]:
        tab.expect(selector, count)
    plot = tab.find(".plot")
    drag = tab.actions().click_and_hold(plot).move_by_offset(plot.rect["width"] // 2 - 60, -130)
    drag.release().perform()
    tab.expect(LABEL, ["virginica"])
    tab.click("button", "Reset")
    tab.expect(f"#k, {LABEL}", ["3", "versicolor"])


@shown_in("firefox-desktop")
def test_rating_by_keyboard_changes_the_list_and_stores_nothing(tab, site, films_server):
    with Recommender(films_server.address) as films:
        revision = films.info().model.store.revision
        picks = films.recommend(history={"7": 5})
        tab.open(f"{site}#recommender")
        tab.type(SEARCH, "cafe")
        tab.expect(".search .items:not([aria-busy=true]) .link", ["Café (1990)"])
        tab.press(Keys.TAB * 2, Keys.RIGHT * 4, Keys.ENTER)
        tab.expect(TITLES, titles(picks))
        assert tab.driver.switch_to.active_element == tab.find(star(".search", 5, "Café (1990)"))
        tab.find(TITLES).send_keys(Keys.ENTER)
        tab.expect("#list-title:focus", [f"More like {picks.items[0].title}"])
        assert films.info().model.store.revision == revision


@shown_in("chromium-desktop", "firefox-phone")
def test_a_shops_placements_and_filters(tab, proxied, shop_server):
    tab.open(f"{proxied}#recommender")
    sign_in(tab, READ_TOKEN)
    tab.type(SEARCH, "red mu")
    tab.click(".search [aria-label='In the cart: red mug']")
    tab.click("[aria-label=Placement] a", "Cart (1)")
    with Recommender(shop_server.address, token=READ_TOKEN) as shop:
        tab.expect(TITLES, titles(shop.recommend(cart=["mug-0"])))
        assert tab.texts(".because")[0] == "Bought with red mug"
        tab.click(".search .link", "red mug")
        tab.expect(TITLES, titles(shop.recommend(viewing="mug-0")))

        tab.click("button", "+ Filter")
        tab.pick("[aria-label=Attribute]", "price")
        tab.type("[aria-label=Value]", "cheap" + Keys.ENTER)
        tab.expect("#filter-note", ["This is not a number."])
        tab.type("[aria-label=Value]", "4,6" + Keys.ENTER)
        cheap = shop.recommend(viewing="mug-0", where={"price": {"lt": 4.6}})
        tab.expect(TITLES, titles(cheap))
    tab.expect(".about .soft", "price 4.5")
    tab.pick("[aria-label=Attribute]", "colour")
    tab.type("[aria-label=Value]", MARKUP + Keys.ENTER)
    tab.until(lambda: sorted(tab.texts(TITLES)) == [f"{MARKUP} saucer", f"{MARKUP} tea"])
    tab.click(".chip", "price < 4,6")
    tab.expect(TITLES, 4)
    assert tab.texts("main img") == []

    command = tab.run("return document.querySelector('.curl code').textContent")
    env = os.environ | {"NEARKIN_TOKEN": READ_TOKEN, "no_proxy": "*"}
    reply = json.loads(subprocess.check_output(command, shell=True, env=env))
    tab.expect(TITLES, [item["title"] for item in reply["items"]])
    assert READ_TOKEN not in command


@shown_in("chromium-desktop")
def test_correcting_a_label_says_that_it_writes_and_needs_the_full_token(tab, proxied):
    tab.open(proxied)
    sign_in(tab, READ_TOKEN)
    before = tab.expect(LABEL, 1)
    tab.click("button", "Correct this label")
    tab.expect(".correction", "This writes to the server.")
    tab.type("[aria-label='The right label']", "legal")
    tab.click("button:enabled", "Save as a new class")
    tab.expect(".denied", "This needs the full token.")
    sign_in(tab, TOKEN)
    tab.expect(".denied", 0)
    assert tab.texts(".facts li")[0] == "120 rows"

    tab.click("button:enabled", "Save as a new class")
    tab.expect(LABEL, ["legal"])
    tab.type("[aria-label='The right label']", "delivery")
    tab.click(".correction :enabled:not([aria-busy=true])", "Save")
    tab.expect(LABEL, ["delivery"])
    assert tab.texts(".facts li")[0] == "121 rows"  # the second correction replaced the first
    tab.click("button", "Undo")
    tab.expect(LABEL, before)
    tab.expect(".facts li", "120 rows")


@shown_in("chromium-phone", "firefox-desktop")
def test_the_overview(tab, proxied, tickets_server, shop_server):
    with Recommender(shop_server.address, token=TOKEN) as shop:
        picks = shop.recommend(cart=["pot-1"])
        shop.record([{"user": "bo", "item": "tea-1", "recommendation_id": picks.id}])
    with Classifier(tickets_server.address, token=TOKEN) as tickets:
        row = {"message": "parcel lost", "opened": "2026-02-03", "hour": "10:30", "amount": 5}
        row |= {"embedding": [0, 1, 0], "channel": "fax"}
        tickets.classify_batch([row | {f"sensor_{n}": 0 for n in range(1, 41)}] * 200)
    tab.open(f"{proxied}#overview")
    sign_in(tab, TOKEN)
    tab.expect(".classifier .verdict", ["held back", "served"])
    tab.expect(".classifier .versions p", "'amount'")
    tab.expect(".labels li:first-child", "delivery")
    tab.expect(".drift li:first-child", "drifted")
    tab.expect(".recommender .changes li", "events")
    tab.expect(".purchases li", "Cart, v1")
    assert tab.texts("main img") == []


def test_another_sites_page_cannot_write(tab, gateway):
    """The other site is the gateway under a second host name, at a URL with no CSP header."""
    tab.open(f"http://localhost:{gateway.address.split(':')[1]}/nothing")
    url = f"http://{gateway.address}/v1/recommender/forget"
    tab.run(
        "const form = document.body.appendChild(document.createElement('form'));"
        "Object.assign(form, arguments[0]).submit()",
        {"method": "POST", "action": url},
    )
    tab.expect("body", "CROSS_ORIGIN")
