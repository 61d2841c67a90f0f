"""Platforms and tags."""

import sys

import pytest
from packaging.requirements import Requirement
from packaging.tags import Tag, sys_tags
from support.wheels import make_platform

from sitewheels.platform import tags
from sitewheels.platform.architecture import Architecture
from sitewheels.platform.glibc import GlibcVersion
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PythonVersion
from sitewheels.probe import facts


def tag(text):
    return Tag(*text.split("-"))


def test_this_interpreter_as_the_probe_sees_it_takes_the_tags_that_packaging_gives():
    reported = facts.main({})
    platform = Platform.from_facts(reported)
    assert set(platform.tags()) == set(sys_tags())
    assert platform.to_facts() == reported
    assert platform.python_release == sys.version.split()[0]


def test_tags_are_ranked_by_python_and_then_by_glibc():
    platform = make_platform("3.11", "2.28")
    offered = ["py3-none-any", "cp38-abi3-manylinux_2_28_x86_64", "cp311-cp311-manylinux2014_x86_64"]
    assert platform.best_tag(map(tag, offered)) == tag(offered[2])
    assert platform.best_tag([tag("cp311-cp311-manylinux_2_34_x86_64")]) is None


def test_a_ban_on_manylinux_can_be_set_aside():
    banned = make_platform(manylinux=())
    assert banned.platform_tags() == ["linux_x86_64"]
    assert banned.with_manylinux().platform_tags()[:2] == ["manylinux_2_17_x86_64", "manylinux2014_x86_64"]


def test_markers_are_the_targets_own():
    observed = make_platform("3.11", architecture="aarch64", observed_markers={"python_full_version": "3.11.2"})
    texts = ["a; python_full_version < '3.11.3'", "b; platform_machine == 'x86_64'", "c; extra == 'x'", "d"]
    requirements = list(map(Requirement, texts))
    assert list(map(str, observed.applicable(requirements))) == ["a", "d"]
    assert list(map(str, observed.with_python(PythonVersion(12)).applicable(requirements, ["x"]))) == ["c", "d"]
    assert requirements[0].marker


def test_another_python_on_the_same_system():
    platform = make_platform(executable="/bin/python")
    assert platform.with_python(PythonVersion(11)) is platform
    other = platform.with_python(PythonVersion(8))
    assert (other.executable, other.python_release, other.glibc) == ("", "3.8.99", platform.glibc)
    assert make_platform(node="a").on_any_node() == make_platform(node="b").on_any_node()


@pytest.mark.parametrize(
    ("platform_tag", "minor", "architecture"),
    [("manylinux1_i686", 5, "i686"), ("manylinux2014_x86_64", 17, "x86_64"), ("manylinux_2_28_aarch64", 28, "aarch64"),
     ("linux_x86_64", None, "x86_64"), ("musllinux_1_2_x86_64", None, "x86_64"), ("any", None, None)],
)  # fmt: skip
def test_what_a_platform_tag_promises(platform_tag, minor, architecture):
    assert tags.promised_glibc([platform_tag]) == (minor and GlibcVersion(minor))
    assert tags.architectures_of([platform_tag]) == ({Architecture(architecture)} if architecture else set())


@pytest.mark.parametrize(
    ("one", "other", "common"),
    [
        ("cp38-abi3-manylinux_2_28_x86_64", "cp311-cp311-manylinux2014_x86_64", "cp311-cp311-manylinux_2_28_x86_64"),
        ("py3-none-any", "cp310-abi3-linux_x86_64", "cp310-abi3-linux_x86_64"),
        ("py3-none-any", "py3-none-any", "py3-none-any"),
        ("cp311-cp311-linux_x86_64", "cp312-cp312-linux_x86_64", None),
        ("py3-none-linux_x86_64", "py3-none-linux_aarch64", None),
    ],
)
def test_the_intersection_of_two_tags(one, other, common):
    assert tags.intersect(tag(one), tag(other)) == tags.intersect(tag(other), tag(one)) == (common and tag(common))
