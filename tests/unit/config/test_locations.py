"""URLs and wheels in requirements."""

from pathlib import Path

import pytest
from support.index import module_wheel

from sitewheels.config.locations import BareURL, Location, describe_request
from sitewheels.config.requirement_files import read_requirements
from sitewheels.config.requirements import parse_request
from sitewheels.util.errors import BadInput

GIT = "git+https://example.org/a.git"


@pytest.mark.parametrize(
    ("text", "described"),
    [
        ("A_b[c] @ git+https://me:secret@example.org/a.git@v1#subdirectory=py/", f"a-b @ {GIT}@v1#subdirectory=py"),
        (f"a@{GIT}@refs/pull/1/head ; os_name == 'posix'", f"a @ {GIT}@refs/pull/1/head"),
        (f"{GIT}#egg=b-0.1&subdirectory=c", f"b @ {GIT}#subdirectory=c"),
        ("git+ssh://git@example.org/a.git", "git+ssh://example.org/a.git"),
        ("https://example.org/v1.zip?signature=secret#sha256=00", "https://example.org/v1.zip"),
        ("https://example.org/a_b-1%2Bc-py3-none-any.whl", "a-b @ https://example.org/a_b-1%2Bc-py3-none-any.whl"),
    ],
)
def test_spellings(text, described):
    assert describe_request(parse_request(text)) == described


def test_a_location_keeps_what_git_needs():
    location = Location.parse("git+https://me:secret@example.org/a.git@feature/x#subdirectory=b")
    assert (location.url, location.ref) == ("https://me:secret@example.org/a.git", "feature/x")
    assert "secret" not in f"{location} {location!r}"


def test_a_local_wheel_and_a_path_with_extras():
    wheel = module_wheel("some wheels", "toy")
    for text in (f"some wheels/{wheel.name}", f"toy @ {wheel.as_uri()}", f"./some wheels/{wheel.name}; os_name != 'a'"):
        request = parse_request(text)
        assert (request.name, Location.parse(request.url).path) == ("toy", wheel)
    request = parse_request("./some wheels[more]; os_name == 'posix'")
    assert (type(request), request.extras, str(request.marker)) == (BareURL, {"more"}, 'os_name == "posix"')


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("hg+https://example.org/a", "cannot fetch from a hg+https URL"),
        ("https://example.org/a.git", "Write git+ before"),
        ("git@example.org:group/a.git", "git+ssh://"),
        (f"{GIT}@--upload-pack=x", "cannot name a tag"),
        (f"{GIT}#subdirectory=../..", "outside the source"),
        ("git+https://me:sec/ret@example.org/a.git", "%2F"),
        ("https://me:12#secret@example.org/a.zip", "%23"),
        ("a @ https://me:secret@example.org/a.zip ; nonsense", "marker"),
        # The rest were found by fuzzing.
        (f"./{'a' * 300}", "there is no"),
        ("file:///a%00", "zero byte"),
        ("-r file://[", "requirements.txt"),
    ],
)
def test_a_bad_line_is_explained_and_no_password_is_shown(text, said):
    Path("requirements.txt").write_text(text)
    with pytest.raises(BadInput) as raised:  # noqa: PT012
        (unserved,) = read_requirements([Path("requirements.txt")]).unserved
        raise BadInput(unserved.text, why=str(unserved.error.document()))
    message = str(raised.value.document())
    assert said in message
    assert "sec" not in message.replace(str(Path.cwd()), "")


def test_a_label_with_no_version():
    """Found by fuzzing."""
    assert str(parse_request("a===+x")) == "a===+x"
