"""The checks of tokenizers with other packages, against the real ones."""

from pathlib import Path

import pytest
from support.smoke import SAMPLES, by_name, installed, other_packages, sabotaged, try_checks, upstream, wrap
from support.wheels import write

pytestmark = pytest.mark.network


@pytest.fixture
def others(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(other_packages()))  # upstream's own tokenizers is in there too
    return other_packages()


def test_other_packages(others):
    checks = ("dill", "cloudpickle", "datasets-map", "transformers")
    hazards = {"transformers-bound": "absent", "transformers-first-use": "present", "mistral-common-pickle": "present"}
    found = by_name(try_checks(upstream("0.23.3"), *checks, *hazards, timeout=600))
    assert {name: found[name].status for name in (*checks, *hazards)} == dict.fromkeys(checks, "passed") | hazards
    assert "no attribute 'AutoTokenizer'" in found["transformers-first-use"].detail
    assert (
        "datasets.map(num_proc=2) with a MistralTokenizer gives PicklingError" in found["mistral-common-pickle"].detail
    )


def test_mistral_common_mended(others, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{installed('--no-deps', 'mistral-common==1.6.3')}:{others}")
    found = by_name(try_checks(upstream("0.23.3"), "mistral-common-pickle", timeout=600))
    assert found["mistral-common-pickle"].status == "absent"


def test_other_packages_catch_broken_wheels(others):
    loses_normalizer = wrap("__setstate__", "(real(self, *a), setattr(self, 'normalizer', normalizers.NFD()))[0]")
    ignores_padding = "\nTokenizer.enable_padding = lambda *a, **k: None"
    checks = ("dill", "cloudpickle", "datasets-map", "transformers")
    found = by_name(try_checks(sabotaged(loses_normalizer + ignores_padding), *checks, timeout=600))
    assert [(found[name].status, ", expected " in found[name].detail) for name in checks] == [("failed", True)] * 4


def test_transformers_loads_a_sites_model_and_can_fail(others):
    write("model/tokenizer.json", (SAMPLES / "wordpiece.json").read_bytes())
    write("model/tokenizer_config.json", '{"tokenizer_class": "PreTrainedTokenizerFast"}')
    wheel = sabotaged(wrap("encode_batch", "real(self, *a, **k)[::-1]"))
    result = try_checks(wheel, "transformers-load", files=(Path("model/tokenizer.json").absolute(),), timeout=600)
    assert "a batch against single texts" in result.detail


def test_transformers_refuses_1_0(others):
    result = try_checks(upstream("1.0.0"), "transformers", "transformers-bound")
    found = by_name(result)
    assert (result.status, found["transformers"].status) == ("passed", "skipped")
    assert "refuses 1.0.0" in found["transformers-bound"].detail
