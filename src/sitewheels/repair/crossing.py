"""Where C++ objects can cross between a wheel with the private libstdc++ and a library with the system's."""

import re
from collections.abc import Iterator

from sitewheels.elf.glibc import is_glibc_library
from sitewheels.repair import runtime
from sitewheels.util.findings import Finding
from sitewheels.wheel.binaries import Binaries

RUNTIME = "runtime"  # the name of the finding
# The mangled names of the types that point at one runtime's own static data: streams, locales, error categories, and
# the strings of the old ABI. In `So`, `Si`, `Sd` and `Ss` the letter before is that of a reference, pointer or const.
UNSHARED_TYPES = re.compile(
    r"[RPKO]S[oids]|ESs|St\d+basic_\w{0,8}stream|St8ios_base|St6locale|St10error_code|cxx11\d+basic_\w?stringstream"
)


def crossing_warnings(binaries: Binaries) -> Iterator[Finding]:
    """Name the C++ libraries outside a wheel that its files call, if those use the private libstdc++."""
    private = runtime.private_name(runtime.LIBSTDCXX)
    outside: dict[str, set[str]] = {}
    for name, request, _ in binaries.external_links:
        if not is_glibc_library(request.library) and request.library not in runtime.PACKAGES:
            outside.setdefault(name, set()).add(request.library)
    for name, libraries in outside.items():
        elf = binaries.files[name]
        called = [
            symbol.name
            for symbol in elf.imports
            if symbol.name.startswith("_Z")
            and (symbol.library in libraries or not (symbol.version or symbol.weak or symbol.name in binaries.exports))
        ]
        if called and private in elf.needed:
            unsafe = tuple(sorted(filter(UNSHARED_TYPES.search, called)))
            detail = f"has a private libstdc++, and calls C++ in {', '.join(sorted(libraries))}, which must have it too"
            if unsafe:
                detail += "; otherwise these can crash or go wrong:"
            hint = "Repair that library's wheel for the same targets, or give both one runtime with `--rpath DIR`."
            yield Finding(RUNTIME, "warning", detail, hint, file=name, symbols=unsafe)
