import pytest

from sitewheels.smoke.suite import _standard_script


@pytest.fixture
def only_the_import_check(monkeypatch):
    """Leave out the other standard checks, for tests that smoke many times in this process."""
    script = _standard_script()
    monkeypatch.setitem(vars(script), "checks", script.checks[:1])
