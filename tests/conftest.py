import os

import pytest

pytest.register_assert_rewrite("support")
pytest_plugins = ["support.services", "support.schedulers", "support.kernels", "support.plugin"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Two processes share the tests so that only one starts the schedulers and the guests."""
    for item in items:
        first = {"login", "guest_image"} & {*item.fixturenames} or item.path.parent.name == "batch"
        item.add_marker(pytest.mark.xdist_group("schedulers" if first else "others"))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so there a skip hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture
def site(tmp_path):
    from support.site import Site

    made = Site(tmp_path)
    yield made
    made.stop_started()
