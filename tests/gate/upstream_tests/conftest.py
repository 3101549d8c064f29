import pytest


@pytest.fixture(autouse=True)
def quick_pytest(preload):
    preload("pytest")
