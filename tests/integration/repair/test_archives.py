"""Damaged and large wheels with real extension modules."""

import tracemalloc
from pathlib import Path

import pytest
from support import sitewheels
from support.elf import extension_wheel, tree_wheel

from sitewheels.config.context import open_context
from sitewheels.platform.glibc import BASELINE_GLIBC
from sitewheels.repair.loader import Loader
from sitewheels.repair.stage import repair_wheel
from sitewheels.wheel.wheel import Wheel

pytestmark = pytest.mark.network


@pytest.mark.parametrize("command", ["check", "repair"])
def test_both_commands_report_a_truncated_zip_and_a_truncated_elf(command):
    wheel = extension_wheel("long answer(void) { return 1; }")
    wheel.write_bytes(wheel.read_bytes()[:-100])
    assert "truncated or damaged" in sitewheels(command, wheel, "--glibc", "2.17", expect=2).err
    module = Path("tree/demo.abi3.so")
    module.write_bytes(module.read_bytes()[:5000])
    assert "demo.abi3.so is a damaged ELF file" in sitewheels(command, tree_wheel(), "--glibc", "2.17", expect=2).err
    assert not Path("dist").exists()


def test_memory_does_not_grow_with_a_members_size():
    Path("tree").mkdir()
    with Path("tree/data.bin").open("wb") as file:
        file.truncate(60 * 10**6)
    wheel = extension_wheel("long answer(void) { return 1; }")
    tracemalloc.start()
    try:
        assert repair_wheel(open_context(), Wheel(wheel), [Loader.typical(BASELINE_GLIBC)], Path("dist")).edits
        assert tracemalloc.get_traced_memory()[1] < 15 * 10**6
    finally:
        tracemalloc.stop()
