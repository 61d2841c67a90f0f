"""The resolver, on wheels on disk."""

from packaging.requirements import Requirement
from support.index import module_wheel
from support.wheels import make_platform

from sitewheels.fetch.index import IndexFile
from sitewheels.fetch.repositories import LocalWheels
from sitewheels.fetch.resolver import Resolver


def local(*wheels):
    return LocalWheels(module_wheel(".", *each) for each in wheels)


def chosen(resolver, *texts):
    return [f"{file.project} {file.version}" for file in resolver.resolve(map(Requirement, texts))]


class Unreachable:
    def candidates(self, project, platform):
        raise AssertionError(f"asked for {project}")


def test_it_backtracks_and_follows_extras_and_markers():
    wheels = local(
        ("top", "2", ["base>=2"]),
        ("top", "1", ["base[more]", "never; os_name == 'nt'"]),
        ("base", "1", ["extra; extra == 'more'"]),
        ("extra", "1"),
    )
    assert chosen(Resolver(make_platform(), [wheels]), "top") == ["base 1", "extra 1", "top 1"]


def test_a_later_repository_is_read_only_if_need_be():
    assert chosen(Resolver(make_platform(), [local(("a", "1")), Unreachable()]), "a") == ["a 1"]
    assert chosen(Resolver(make_platform(), [local(("a", "1")), local(("a", "2"))]), "a>1") == ["a 2"]


def test_a_fixed_file_meets_any_version():
    wheels, path = local(("user", "1", ["tested<1"]), ("tested", "0.5")), module_wheel("other", "tested", "2")
    fixed = {IndexFile.named(path.name, path=path): wheels}
    assert chosen(Resolver(make_platform(), [wheels], fixed=fixed), "user") == ["tested 2", "user 1"]


def test_everything_that_is_unmet_is_listed_including_conflicts_and_urls():
    wheels = local(
        ("top", "1", ["gone", "left", "right", "direct @ https://example.org/direct.whl"]),
        ("left", "1", ["shared==1"]),
        ("right", "1", ["shared==2"]),
        *[("shared", "1"), ("shared", "2"), ("direct", "1")],
    )
    unmet = Resolver(make_platform(), [wheels]).unmet([Requirement("top")])
    assert {each.requirement.name for each in unmet} == {"gone", "shared", "direct"}
