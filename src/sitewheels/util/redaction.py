"""Hiding credentials, and the values of a site's `env` variables, in text that is shown or stored."""

import re
from collections.abc import Mapping

HIDDEN = "****"

# Each matches within one line, and replaces what follows its first group. Repeats are bounded where a line with no
# credential would otherwise take quadratic time.
_CREDENTIALS = tuple(
    map(
        re.compile,
        (
            r"()\b(?:(?:hf|gh[opsu])_[A-Za-z0-9]{30,}|(?:github_pat_|glpat-|pypi-Ag)[\w-]{20,})",
            r"""((?:_TOKEN|_KEY|SECRET|PASSWORD|_PASS|PASSWD|\bpassword)["']? ?[=:] ?["']?"""
            r"""|--(?:token|password)[= ]|\bBearer )[^\s'"]{4,}""",
            # A password may hold a / that was not escaped. In a git URL, `:22/path@` is a port before a ref.
            r"(://)[^/\s:@]{1,200}:(?!\d+/)\S{0,200}(?=@)",
            r"(?<!git\+https)(?<!git\+http)(?<!git\+ssh)(://)[^/\s:@]{1,200}:\d+/\S{0,200}(?=@)",
            r"(://)[^/\s]+(?=@)",
            r"""(?i)(proxy["']?[ =:]{1,3}["']?)[^/\s:@]{1,200}:(?!//)[^\s@]{1,200}(?=@)""",  # with no scheme
            r"(://[^/\s]+/t/)[\w-]{12,}(?=/)",  # a conda channel's token
            r"(?i)([?&][\w-]*(?:token|key|keyid|sig|signature|secret|password|credential)=|authorization: )"
            r"""[^&\r\n'"]+""",
        ),
    )
)
_SECRET_NAME = re.compile(r"(?i)pass|pw|token|secret|key|auth|cred")

# What to look for, and what to show in its place. Shared by all threads, since any of them may show a child's output.
_values: dict[str, tuple[re.Pattern[str], str]] = {}


def hide_values(variables: Mapping[str, str]) -> None:
    """Make `redact` hide the values of these variables from now on.

    A short value, such as `1` or `release`, is hidden only after its name, as elsewhere it is an ordinary word.
    """
    for name, value in variables.items():
        if value:
            assignment = rf"""(\b{re.escape(name)}["']? ?[=:] ?["']?){re.escape(value)}(?!\w)"""
            _values[f"{name}={value}"] = (re.compile(assignment), rf"\1{HIDDEN}")
        shortest = 4 if _SECRET_NAME.search(name) else 8
        for line in value.splitlines():
            for spelling in (line, repr(line)[1:-1]):
                if len(spelling.strip()) >= shortest:
                    _values[spelling] = (re.compile(re.escape(spelling)), f"${name}".replace("\\", r"\\"))


def forget_values() -> None:
    _values.clear()


def redact(text: str) -> str:
    """Hide credentials and the values of the site's variables. This is for whatever another program printed."""
    for _, (pattern, replacement) in sorted(_values.copy().items(), key=lambda item: -len(item[0])):
        text = pattern.sub(replacement, text)
    return redact_credentials(text)


def redact_credentials(text: str) -> str:
    """Hide the credentials that URLs, headers and variables carry. Our own messages need no more."""
    for pattern in _CREDENTIALS:
        text = pattern.sub(rf"\1{HIDDEN}", text)
    return text
