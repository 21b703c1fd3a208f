"""Real Chromium and Firefox, through Selenium."""

import os
import shutil
import sys
from contextlib import ExitStack, contextmanager, suppress

import pytest
from selenium import webdriver
from selenium.common.exceptions import (
    ElementClickInterceptedException,
    StaleElementReferenceException,
    TimeoutException,
)
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from tests.conftest import missing

SIZES = {"desktop": (1280, 800), "phone": (390, 740)}
EVERYWHERE = [f"{name}-{size}" for name in ("chromium", "firefox") for size in SIZES]

_PATIENCE = 60  # seconds; it only ends a hang
_NOTE_FAULTS = """() => {
  window.faults = [];
  addEventListener("error", (event) => faults.push(event.message));
  addEventListener("unhandledrejection", (event) => faults.push(String(event.reason)));
  addEventListener("securitypolicyviolation", (event) => faults.push(event.violatedDirective));
}"""
_TEXTS = """return [...document.querySelectorAll(arguments[0])]
  .filter((each) => each.checkVisibility())
  .map((each) => each.matches("input, textarea, select") ? each.value : each.innerText)
  .map((text) => (text ?? "").replace(/\\s+/g, " ").trim())"""
_IN_VIEW = """const box = arguments[0].getBoundingClientRect();
  const top = document.elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
  return box.top >= 0 && box.bottom <= innerHeight && arguments[0].contains(top)"""


class Tab:
    """A browser's tab. Elements are named by CSS selectors, and each method waits for its own."""

    def __init__(self, driver):
        self.driver = driver
        self.run = driver.execute_script
        driver.script.add_preload_script(_NOTE_FAULTS)

    def resize(self, width, height):
        self.width = width
        self.driver.browsing_context.set_viewport(
            context=self.driver.current_window_handle, viewport={"width": width, "height": height}
        )

    def open(self, url):
        self.leave()
        self.driver.get(url)

    def reload(self):
        self.check()
        self.driver.refresh()

    def leave(self):
        try:
            self.check()
        finally:
            self.driver.get("about:blank")

    def check(self):
        """No script has failed, nothing broke the content policy, and nothing sticks out."""
        assert self.run("return window.faults ?? []") == []
        assert self.run("return document.documentElement.scrollWidth") <= self.width

    def until(self, condition, what=lambda: "the condition never came true"):
        redrawn = StaleElementReferenceException, ElementClickInterceptedException
        with suppress(TimeoutException):
            return WebDriverWait(None, _PATIENCE, 0.02, redrawn).until(lambda _: condition())
        return pytest.fail(f"{what()}\nThe page says: {self.texts('body')}")

    def texts(self, selector):
        """What each visible match shows now: its text, or a field's value."""
        return self.run(_TEXTS, selector)

    def expect(self, selector, wanted):
        """The matches' texts, once they are this list, or are this many, or one holds this text."""
        texts = []

        def holds():
            texts[:] = self.texts(selector)
            if isinstance(wanted, str):
                return any(wanted in text for text in texts)
            return wanted == (len(texts) if isinstance(wanted, int) else texts)

        self.until(holds, lambda: f"{selector} shows {texts}, not {wanted!r}")
        return texts

    def find(self, selector, text=""):
        """The first match that holds `text`."""

        def first():
            matches = self.driver.find_elements(By.CSS_SELECTOR, selector)
            return next((each for each in matches if not text or text in each.text), None)

        return self.until(first, lambda: f"there is no {selector} {text}")

    def reach(self, selector, text=""):
        """Scroll to an element, as a person would before using it."""
        element = self.find(selector, text)
        self.run("arguments[0].scrollIntoView({block: 'nearest'})", element)
        return element

    def click(self, selector, text=""):
        self.until(lambda: self.reach(selector, text).click() or True)

    def type(self, selector, keys):
        """Type over what the field holds, key by key."""
        select_all = Keys.COMMAND if sys.platform == "darwin" else Keys.CONTROL
        field = self.reach(selector)
        field.send_keys(select_all, "a")
        field.send_keys(keys or Keys.BACKSPACE)

    def pick(self, selector, text):
        self.until(lambda: Select(self.reach(selector)).select_by_visible_text(text) or True)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def actions(self):
        return webdriver.ActionChains(self.driver, duration=0)

    def in_view(self, selector):
        """Whether it can be seen without scrolling, with nothing over it."""
        return self.run(_IN_VIEW, self.find(selector))

    def see(self, selector):
        self.until(lambda: self.in_view(selector), lambda: f"{selector} is out of view")


def _program(*names):
    return next(filter(None, map(shutil.which, names)), None) or missing(f"no {names[0]} on PATH")


def _chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium", "chromium-browser", "google-chrome")
    options.enable_bidi = True
    options.add_argument("--headless")
    options.add_argument(
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"
    )
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")  # it will not start as root otherwise
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


def _firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("firefox-esr", "firefox")
    options.enable_bidi = True
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)
    return webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver")))


@contextmanager
def started(name):
    """A browser that looks up no names, and so stays on loopback."""
    with {"chromium": _chromium, "firefox": _firefox}[name]() as driver:
        yield Tab(driver)


@pytest.fixture(scope="session")
def browsers():
    """Gives a browser's one tab by the browser's name. Each starts when it is first wanted."""
    with ExitStack() as running:
        tabs = {}
        yield (
            lambda name: (
                tabs.get(name) or tabs.setdefault(name, running.enter_context(started(name)))
            )
        )


@pytest.fixture
def tab(request, browsers):
    """Chromium at a phone's size, unless the test is marked with `shown_in`."""
    name, size = getattr(request, "param", "chromium-phone").split("-")
    tab = browsers(name)
    tab.resize(*SIZES[size])
    yield tab
    tab.leave()


def shown_in(*setups):
    """Runs a test in each of these, such as "firefox-phone"."""
    return pytest.mark.parametrize("tab", setups, indirect=True)
