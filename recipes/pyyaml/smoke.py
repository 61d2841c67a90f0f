"""Loads and dumps a document, with libyaml if the wheel has it."""

import yaml


def work(number):
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    text = f"name: café\nsizes: &sizes [1, 2.5, {number}]\nagain: *sizes\n"
    expected = {"name": "café", "sizes": [1, 2.5, number], "again": [1, 2.5, number]}
    assert yaml.load(text, Loader=loader) == expected, yaml.load(text, Loader=loader)
    dumped = yaml.dump(expected, Dumper=dumper)
    assert yaml.safe_load(dumped) == expected, dumped
    return dumped
