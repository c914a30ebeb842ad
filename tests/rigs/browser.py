"""Chromium, driven by its own driver, and a plain client for the page's calls."""

import http.client
import json
import shutil
from contextlib import closing, suppress
from urllib.parse import urlsplit

from selenium import webdriver
from selenium.common import StaleElementReferenceException
from selenium.webdriver.common.keys import Keys

from rigs.processes import wait_for

PROGRAMS = ("chromium", "chromedriver")
LAPTOP, PHONE = (1280, 800), (375, 740)
_FLAGS = (
    "headless",
    "no-sandbox",
    "disable-gpu",
    "disable-dev-shm-usage",
    "mute-audio",
    "hide-scrollbars",
    "no-proxy-server",
)


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in (*_FLAGS, "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"):
            options.add_argument(f"--{flag}")
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        self.resize(*LAPTOP)

    def resize(self, width, height, scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": width < 600}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def js(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def texts(self, selector):
        """Of what is visible, less the marks that isolate names."""
        found = "[...document.querySelectorAll(arguments[0])].filter(n => n.checkVisibility()).map(n => n.innerText)"
        return [text.replace("\u2068", "").replace("\u2069", "") for text in self.js(found, selector)]

    def until(self, condition):
        return wait_for(condition, lambda: "\n".join([*self.texts("body"), *self.errors()]))

    def until_text(self, selector, words):
        self.until(lambda: any(words in text for text in self.texts(selector)))

    def press(self, *keys):
        webdriver.ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def focused(self):
        label = self.js("(n => n.ariaLabel ?? n.labels?.[0]?.innerText ?? n.innerText)(document.activeElement)")
        return label.replace("\u2068", "").replace("\u2069", "")

    def tab_to(self, label):
        """By the keyboard alone."""
        for _ in range(150):
            if self.focused() == label:
                return
            self.press(Keys.TAB)
        raise AssertionError(f"the Tab key never reaches {label!r}")

    def use(self, label):
        self.tab_to(label)
        self.press(Keys.ENTER)

    def click(self, selector):
        def clicked():
            with suppress(StaleElementReferenceException):
                for node in self.driver.find_elements("css selector", selector):
                    node.click()
                    return True

        self.until(clicked)

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.driver.quit()


class Client:
    def __init__(self, url):
        self.url = url
        _, self.host, self.prefix, _, _ = urlsplit(url)

    @classmethod
    def of(cls, daemon):
        daemon.until_said("the page is at")
        return cls(daemon.said("the page is at")[0].split()[-1])

    def raw(self, method, path, body=None, **headers):
        with closing(http.client.HTTPConnection(self.host, timeout=30)) as connection:
            connection.request(method, path, body, {name.replace("_", "-"): text for name, text in headers.items()})
            response = connection.getresponse()
            return response.status, response.read(), response.headers

    def get(self, name):
        status, content, _ = self.raw("GET", f"{self.prefix}api/{name}")
        assert status == 200, content
        return json.loads(content)

    def post(self, action, /, **body):
        """The answer, which has an "error" if it was refused."""
        status, content, _ = self.raw(
            "POST", f"{self.prefix}api/{action}", json.dumps(body), Origin=f"http://{self.host}"
        )
        assert status in (200, 400), content
        return json.loads(content)

    def until(self, condition):
        """Asks as an open page does."""
        return wait_for(lambda: condition(live := self.get("live")) and live, lambda: str(self.get("live")))
