"""Random sequences of what an analyst does, with the real commands, against a simple model of the gate."""

import contextlib
import io
import random
import shutil
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from support import command
from support.wheelhouse import problems
from support.wheels import make_wheel, write

from sitewheels.cli import main
from sitewheels.platform.cpu import CpuLevel
from sitewheels.util.files import sha256_of
from sitewheels.wheel.record import record_path
from sitewheels.wheel.sbom import copy_with_cpu

STEPS = 70
# A wheel fails on a target whose variable has the value of the wheel's mark.
CODE = "import os\nMARK = {mark!r}\nassert os.environ['POISON'] != MARK\n# {serial}"


def run(*words):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        return main(list(map(str, words)))


@dataclass
class Analyst:
    chance: random.Random
    targets: dict = field(default_factory=lambda: {"a": "none"})  # the poison of each
    suite: int = 0
    wheels: dict = field(default_factory=dict)  # the mark and CPU level of each, by sha256
    records: dict = field(default_factory=dict)  # by path: the sha256 described, and a result for each target
    published: dict = field(default_factory=dict)  # by sha256
    accepted: int = 0
    refused: int = 0

    def wheel(self):
        return self.chance.choice(sorted(Path().glob("out*/*.whl")))

    def edit_site(self):
        name = self.chance.choice("ab")
        self.targets[name] = self.chance.choice(["none", "none", "x", "y"])
        if name == "b" and self.chance.random() < 0.5:
            del self.targets["b"]
        tables = (f"[targets.{each}]\nbase = 'here'\nenv.POISON = '{value}'\n" for each, value in self.targets.items())
        write("site.toml", "".join(tables))

    def edit_suite(self):
        self.suite = self.chance.randrange(3)
        write("recipes/toy/smoke.py", f"import toy  # {self.suite}")

    def rebuild(self):
        mark, cpu = self.chance.choice("xz"), self.chance.choice([CpuLevel.GENERIC, CpuLevel.X86_64_V2])
        code = CODE.format(mark=mark, serial=len(self.wheels))
        raw = make_wheel("toy", self.chance.choice(["1.0", "2.0"]), files={"toy.py": code}, directory="raw")
        shutil.rmtree("work", ignore_errors=True)
        Path("out").mkdir(exist_ok=True)
        self.wheels[sha256_of(Path(shutil.copy(copy_with_cpu(raw, cpu, Path("work")), "out")))] = mark, cpu

    def repair(self):
        original = self.chance.choice([self.wheel(), *sorted(Path().glob("wheelhouse/[gx]*/*.whl"))])
        traits = self.wheels[sha256_of(original)]
        out = Path(f"out{self.chance.random()}")
        command("repair", original, "--glibc", "2.17", "--out", out)
        (repaired,) = out.glob("*.whl")
        self.wheels[sha256_of(repaired)] = traits
        record_path(repaired).unlink()

    def smoke(self):
        wheel = self.wheel()
        chosen = self.chance.choice([list(self.targets), list(self.targets), ["a"]])
        digest = sha256_of(wheel)
        described, results = self.records.get(wheel, (None, {}))
        passes = {name: self.targets[name] != self.wheels[digest][0] for name in chosen}
        assert run("smoke", wheel, "--target", ",".join(chosen)) == (0 if all(passes.values()) else 1)
        new = {name: (wheel.name, self.targets[name], self.suite, passed) for name, passed in passes.items()}
        self.records[wheel] = digest, {**(results if described == digest else {}), **new}

    def lose_record(self):
        wheel = self.wheel()
        record_path(wheel).unlink(missing_ok=True)
        self.records.pop(wheel, None)

    def copy_record(self):
        source, destination = self.wheel(), self.wheel()
        if source != destination and source in self.records:
            shutil.copy(record_path(source), record_path(destination))
            self.records[destination] = self.records[source]

    def publish(self):
        wheel, override = self.wheel(), self.chance.random() < 0.15
        digest = sha256_of(wheel)
        described, results = self.records.get(wheel, (None, {}))
        wanted = {name: (wheel.name, poison, self.suite, True) for name, poison in self.targets.items()}
        current = described == digest and wanted.items() <= results.items()
        run("publish", wheel, *(["--override", "urgent"] if override else []))
        if digest not in self.published:
            self.accepted, self.refused = self.accepted + current, self.refused + (not current and not override)
            if current or override:
                self.published[digest] = not current

    def smoke_and_publish(self):
        state = self.chance.getstate()
        self.smoke()
        self.chance.setstate(state)  # the same wheel
        self.publish()

    def yank(self):
        if self.published:
            run("yank", f"toy=={self.chance.choice(['1.0', '2.0'])}", *self.chance.choice([[], ["--undo"]]))

    def check(self):
        if not self.published:
            assert not list(Path().glob("wheelhouse/**/*.whl"))
            return
        listed = command("avail", "--all", "--yanked", "--json").json["wheels"]
        assert sorted(each["sha256"] for each in listed) == sorted(self.published)
        for each in listed:
            assert each["arch"] == self.wheels[each["sha256"]][1]
            assert each["override"] or not self.published[each["sha256"]]


@pytest.mark.usefixtures("only_the_import_check")
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_only_a_current_pass_or_an_override_publishes_and_never_below_the_cpu_level(seed):
    analyst = Analyst(random.Random(seed))
    for step in (analyst.edit_site, analyst.edit_suite, analyst.rebuild):
        step()
    weights = {"edit_site": 2, "edit_suite": 1, "rebuild": 4, "repair": 1, "smoke": 3, "lose_record": 1}
    weights |= {"copy_record": 1, "publish": 6, "smoke_and_publish": 3, "yank": 1}
    for name in analyst.chance.choices(list(weights), list(weights.values()), k=STEPS):
        getattr(analyst, name)()
        analyst.check()
    assert (analyst.accepted > 0, analyst.refused > 0, problems()) == (True, True, [])
