"""Every test here runs on Kiln, with eight devices."""

import collections
import os

import pytest

os.environ["JAX_PLATFORMS"] = "kiln"
os.environ["JAX_NUM_CPU_DEVICES"] = "8"
os.environ["KERAS_BACKEND"] = "jax"
os.environ["KILN_TUNING_DB"] = "off"
pytest.register_assert_rewrite("support")

import jax  # noqa: E402


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    """With KILN_TEST_BRIEF=1, each test runs with every eighth of its parameters."""
    if os.environ.get("KILN_TEST_BRIEF") != "1":
        return
    seen: collections.Counter[str] = collections.Counter()
    kept: list[pytest.Item] = []
    dropped: list[pytest.Item] = []
    for item in items:
        test = item.nodeid.partition("[")[0]
        (dropped if seen[test] % 8 else kept).append(item)
        seen[test] += 1
    config.hook.pytest_deselected(items=dropped)
    items[:] = kept


@pytest.fixture(autouse=True, scope="session")
def backend_is_kiln():
    assert "kiln" in jax.devices()[0].client.platform_version


@pytest.fixture
def x64():
    with jax.enable_x64(True):
        yield
