import itertools

import pytest

from scopescore.report import write_report
from tests.report.browser import chromium


# Its event loop stops `asyncio.run` in any other test for as long as it is open.
@pytest.fixture(scope="module")
def browser(tool):
    pytest.importorskip("playwright")
    with chromium(tool("chromium")) as running:
        yield running


@pytest.fixture
def opened(browser):
    """opened(path) is a Report. The test fails if the page complains or asks for anything."""
    browser.complaints.clear()
    yield browser.open
    assert browser.complaints == []


@pytest.fixture
def shown(opened, tmp_path):
    """shown(thing, ...) writes a report and opens it."""
    numbers = itertools.count()
    return lambda thing, **keywords: opened(
        write_report(thing, tmp_path / f"{next(numbers)}.html", **keywords)
    )


@pytest.fixture
def without_charts(monkeypatch):
    """Plotting is most of a small report's time, and tests of the overlay need none."""
    monkeypatch.setattr("scopescore.report.page.table_charts", lambda *_: [])
    monkeypatch.setattr("scopescore.report.page.standing_charts", lambda *_: [])
