"""A site's check is run or refused, never dropped."""

import pytest
from support import command
from support.smoke import toy_wheel
from support.wheels import write

pytestmark = pytest.mark.usefixtures("only_the_import_check")
FAILS = "assert False, 'it ran'"


@pytest.mark.parametrize(
    "files",
    [
        {"my-pkg/smoke/plain.py": FAILS},
        {"my-pkg/smoke/plain.py": "import helper\nhelper.fail()", "my-pkg/smoke/helper.py": f"def fail(): {FAILS}"},
        {"my-pkg/smoke/plain.py": FAILS, "my-pkg/smoke/other.py": "def check_fine(): pass"},
        {"my-pkg/smoke.py": f"def test_it(): {FAILS}"},
        {"my-pkg/smoke.py": f"def test_it(): pass\nif __name__ == '__main__': {FAILS}"},
        {"my-pkg/smoke.py": f"async def check_it(): {FAILS}"},
        {"my-pkg/smoke.py": f"def check_it():\n    yield\n    {FAILS}"},
        {"my-pkg/smoke.py": f"def check_one(x): {FAILS}\ndef check_all(): check_one(1)"},
        {"my-pkg/smoke.py": f"import unittest\nclass T(unittest.TestCase):\n def test_it(s): {FAILS}\nunittest.main()"},
        {"my_pkg/smoke.py": FAILS},
        {"My.Pkg/smoke.py": FAILS, "my-pkg/recipe.toml": ""},
    ],
)
def test_it_is_run(files):
    for name, text in files.items():
        write(f"recipes/{name}", text)
    assert "it ran" in command("smoke", toy_wheel(name="my_pkg"), "--target", "here", expect=1).out


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"smoke.py": "def check_it(argument): pass"}, "line 1: check_it would not be run"),
        ({"smoke.py": "def check_it(*, argument): pass"}, "It takes an argument"),
        ({"smoke.py": "def test_it(tmp_path): pass"}, "It takes an argument"),
        ({"smoke.py": "def check_it(): assert 0\ndef check_it(): pass"}, "has the same name"),
        ({"smoke.py": "if True:\n    def check_it(): pass"}, "inside a class, a function or a block"),
        ({"smoke.py": "class TestIt:\n    def test_it(self): pass"}, "inside a class"),
        ({"smoke.py": "check_it = lambda: False"}, "It is a variable"),
        ({"smoke.py": "from helper import check_it", "helper.py": "def check_it(): pass"}, "only imported"),
        ({"smoke/deeper/more.py": "assert False"}, "more.py would not be run"),
        ({"smoke/run.sh": "false"}, "run.sh would not be run"),
        ({"smoke_gpu.py": "assert False"}, "smoke_gpu.py would not be run"),
    ],
)
def test_it_is_refused(files, said):
    for name, text in files.items():
        write(f"recipes/toy/{name}", text)
    assert said in command("smoke", toy_wheel(), "--target", "here", expect=2).err


def test_a_script_runs_also_for_a_wheel_with_no_code():
    write("recipes/toy/smoke.py", FAILS)
    assert "it ran" in command("smoke", toy_wheel(files={"toy/data.txt": "1"}), "--target", "here", expect=1).out
