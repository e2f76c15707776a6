"""Real headless browsers, which reach nothing but loopback, and what a person sees in them."""

import io
import os
import shutil
import sys
from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import Image
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput

from tests.services import eventually

LAPTOP, PHONE = (1366, 768), (390, 760)
FIREFOX = Path(sys.prefix, "firefox", "bin")  # where .ci/run puts it
CHROMIUM_OPTIONS = [
    "--headless",
    "--no-sandbox",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-smooth-scrolling",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "browser.download.folderList": 2,
    "browser.download.alwaysOpenPanel": False,
    "security.fileuri.strict_origin_policy": True,  # as users have it; the driver turns it off
}
NOTE_FAULTS = """() => {
  window.faults = [];
  for (const type of ["error", "unhandledrejection", "securitypolicyviolation"])
    addEventListener(type, (event) => faults.push(String(event.message ?? event.reason ?? type)));
}"""
# Seen means that the middle of the element is in the window, with nothing on top of it.
SEEN = """return [...document.querySelectorAll(arguments[0])].filter((node) => {
  const { left, top, width, height } = node.getBoundingClientRect();
  const uppermost = document.elementFromPoint(left + width / 2, top + height / 2);
  return width > 0 && height > 0 && node.contains(uppermost);
}).map((node) => [node, (node.innerText ?? node.textContent).replace(/\\s+/g, " ").trim()])"""
# Firefox's driver can neither drag nor choose a folder, so this lists one as a drag would.
DROP = """const entry = ({ name, fullPath, bytes, children }) => ({
  fullPath,
  isFile: !children,
  isDirectory: !!children,
  file: (take) => take(new File([Uint8Array.from(atob(bytes), (c) => c.charCodeAt())], name)),
  createReader: () => ({ readEntries: (take) => take(children.splice(0, 1).map(entry)) }),
});
const items = [{ kind: "file", webkitGetAsEntry: () => entry(arguments[0]) }];
const drop = new Event("drop", { bubbles: true, cancelable: true });
document.body.dispatchEvent(Object.assign(drop, { dataTransfer: { types: ["Files"], items } }));"""
KEYS = {"Enter": Keys.ENTER, "Esc": Keys.ESCAPE, "Tab": Keys.TAB, "Space": Keys.SPACE}
KEYS |= {"Up": Keys.UP, "Down": Keys.DOWN, "Left": Keys.LEFT, "Right": Keys.RIGHT}


def _program(*names):
    path = os.pathsep.join([str(FIREFOX / "FirefoxApp"), str(FIREFOX), *os.get_exec_path()])
    found = (shutil.which(name, path=path) for name in names)
    return next(filter(None, found), None) or pytest.skip(f"needs {names[0]}")


def _chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = _program("chromium", "chromium-browser", "google-chrome")
    options.arguments.extend(CHROMIUM_OPTIONS)
    options.add_experimental_option("prefs", {"download.default_directory": str(downloads)})
    options.enable_bidi = True
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


def _firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = _program("firefox", "firefox-esr")
    options.add_argument("-headless")
    options.preferences.update(FIREFOX_PREFERENCES, **{"browser.download.dir": str(downloads)})
    options.enable_bidi = True
    return webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver")))


def _entry(path, root):
    entry = {"name": path.name, "fullPath": f"/{path.relative_to(root).as_posix()}"}
    if path.is_file():
        return entry | {"bytes": b64encode(path.read_bytes()).decode()}
    return entry | {"children": [_entry(each, root) for each in path.iterdir()]}


@contextmanager
def launched(name, downloads):
    with {"chromium": _chromium, "firefox": _firefox}[name](downloads) as driver:
        driver.script.pin(NOTE_FAULTS)
        page = Page(driver, downloads)
        page.resize(LAPTOP)
        yield page


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    with launched(request.param, tmp_path_factory.mktemp("downloads")) as page:
        yield page


@pytest.fixture
def page(browser):
    """The test fails if a script throws, or if the page breaks its own security policy."""
    browser.resize(LAPTOP)
    yield browser
    browser.driver.switch_to.default_content()
    assert browser.run("localStorage.clear(); window.onpagehide = null; return faults") == []
    browser.run("sessionStorage.clear()")


class Page:
    """A tab. Elements are named by CSS selectors, and count only while they can be seen."""

    def __init__(self, driver, downloads):
        self.driver = driver
        self.downloads = downloads
        self.run = driver.execute_script

    def resize(self, size):
        viewport = {"width": size[0], "height": size[1]}
        tab = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context=tab, viewport=viewport)

    def open(self, address):
        self.driver.get(address.as_uri() if isinstance(address, Path) else address)

    def seen(self, selector):
        return self.run(SEEN, selector)

    def texts(self, selector):
        return [text for _, text in self.seen(selector)]

    def find(self, selector, text=""):
        """Wait for an element that shows this text."""
        return self._wait(selector, lambda seen: next((e for e, t in seen if text in t), None))

    def expect(self, selector, texts):
        """Wait until these texts, and no others, are seen."""
        self._wait(selector, lambda seen: [text for _, text in seen] == texts)

    def click(self, selector, text=""):
        def clicked():
            try:
                self.find(selector, text).click()
            except StaleElementReferenceException:  # it was redrawn just then
                return False
            return True

        eventually(clicked)

    def tap(self, selector, text="", drag=(0, 0)):
        actions = ActionBuilder(self.driver, mouse=PointerInput("touch", "finger"), duration=0)
        finger = actions.pointer_action.move_to(self.find(selector, text)).pointer_down()
        if any(drag):
            finger.move_by(*drag).pause(0.2)  # or the next tap would only stop a fling
        finger.pointer_up()
        actions.perform()

    def press(self, keys):
        ActionChains(self.driver).send_keys(*(KEYS.get(key, key) for key in keys.split())).perform()

    def drop(self, folder):
        """Let go of a folder over the middle of the window."""
        if self.driver.name == "firefox":
            self.run(DROP, _entry(folder, folder.parent))
            return
        dragged = {"items": [], "files": [str(folder)], "dragOperationsMask": 1}
        for step in ("dragEnter", "dragOver", "drop"):
            event = {"type": step, "x": LAPTOP[0] // 2, "y": LAPTOP[1] // 2, "data": dragged}
            self.driver.execute_cdp_cmd("Input.dispatchDragEvent", event)

    def photograph(self, selector=None):
        """Give the screen's own pixels."""
        screen = Image.open(io.BytesIO(self.driver.get_screenshot_as_png())).convert("RGB")
        if selector is None:
            return screen
        box = self.run("return arguments[0].getBoundingClientRect()", self.find(selector))
        return screen.crop([round(box[side]) for side in ("left", "top", "right", "bottom")])

    def downloaded(self, target):
        """Wait for corrections.csv, and move it."""
        file = self.downloads / "corrections.csv"
        eventually(lambda: list(self.downloads.iterdir()) == [file] and file.stat().st_size)
        return Path(shutil.move(file, target))

    def _wait(self, selector, pick):
        try:
            return eventually(lambda: pick(self.seen(selector)), seconds=30)
        except AssertionError:
            raise AssertionError(f"{selector} shows {self.texts(selector)}") from None
