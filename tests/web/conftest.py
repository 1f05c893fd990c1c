import shutil
from threading import Thread

import pytest

from uq_nlp import LabellingJob
from uq_nlp.web import open_page


class Served:
    """A job's page on loopback, which can be stopped and started again."""

    def __init__(self, folder, **options):
        self.folder = folder
        self.options = options
        self.start()

    def start(self):
        self.job = LabellingJob(self.folder)
        self.page = open_page(self.job, **self.options)
        self.url = self.page.url
        self.thread = Thread(target=self.page.server.serve_forever, args=[0.02])
        self.thread.start()

    def stop(self):
        self.page.server.shutdown()
        self.thread.join()
        self.page.worker.stopped.set()
        self.page.worker.join()

    def answers(self):
        with self.job.current() as state:
            return dict(state.answers)


@pytest.fixture
def serve():
    servers = []

    def start(job, **options):
        servers.append(Served(job.folder, **options))
        return servers[-1]

    yield start
    for server in servers:
        server.stop()


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium")):
        pytest.skip("Needs the program chromium.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def visit(chromium):
    """Opens a tab. No script may fail, and no request may leave the page's own address."""
    context = chromium.new_context(viewport={"width": 1100, "height": 700})
    context.set_default_timeout(60_000)
    faults = []

    def tab(served):
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("request", lambda sent: sent.url.startswith(served.url) or faults.append(sent.url))
        page.goto(served.url)
        return page

    yield tab
    context.close()
    assert not faults
