"""A pytest plugin for installs without some extras: tests that need one are skipped, and all others run.

`--without torch,av` names the missing packages. Only a test module's own imports and Resight's message about
a missing extra lead to a skip, so a module of the base install that imports such a package still fails.
"""

import re

import pytest

NEEDS_EXTRA = re.compile(r"needs the package '(\w+)")


def pytest_addoption(parser):
    parser.addoption("--without", default="", help="packages that are not installed, separated by commas")


def skip_reason(config, message, pattern=NEEDS_EXTRA):
    missing = set(pattern.findall(message)) & set(config.getoption("--without").split(","))
    return f"Skipped: {min(missing)} is not installed" if missing else None


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    pattern = re.compile(r"No module named '(\w+)")
    if report.failed and (reason := skip_reason(collector.config, str(report.longrepr), pattern)):
        report.outcome, report.longrepr = "skipped", (str(collector.path), 0, reason)
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.failed and call.excinfo and (reason := skip_reason(item.config, str(call.excinfo.value))):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, reason)
    return report
