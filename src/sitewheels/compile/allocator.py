"""mimalloc for the extension alone. It joins at link time, so it needs no change to any crate or lock."""

import shutil
from pathlib import Path

from sitewheels import ui
from sitewheels.compile.flags import Flags
from sitewheels.compile.workshop import Workshop
from sitewheels.context import Context
from sitewheels.errors import BuildFailed, Unusable, missing_offline
from sitewheels.fetch.cargo import find_cargo
from sitewheels.fetch.crates import Crate
from sitewheels.files import write_text

# mimalloc's own crate, for its C sources: it comes through the mirror that serves the other crates.
MIMALLOC = Crate(
    "libmimalloc-sys", "3.7.3", "MIT", "0c332fe7553efa50a4235f786c4d1c4f84c7d22ad125e0d5eeaaaf2bea28bbd2", ""
)
DEVIATION = f"the extension allocates with mimalloc {MIMALLOC.version}"
SOURCE = Path(__file__).with_suffix(".c")
WRAP_FLAGS = tuple(f"-Wl,--wrap={name}" for name in ("malloc", "calloc", "realloc", "free"))
# mimalloc's usual TLS model, initial-exec, fails in dlopen once other libraries have used up the static TLS block.
C_FLAGS = ("-O2", "-std=gnu11", "-fPIC", "-fvisibility=hidden", "-ftls-model=local-dynamic", "-ffunction-sections")
MANIFEST = f"""\
package = {{ name = "allocator", version = "0.0.0", edition = "2021" }}
lib = {{ path = "lib.rs" }}
dependencies = {{ {MIMALLOC.name} = "={MIMALLOC.version}" }}
workspace = {{}}
"""


def fetch_sources(context: Context) -> Path:
    def fetch(folder: Path) -> None:
        if context.offline:
            raise missing_offline(f"mimalloc {MIMALLOC.version}")
        cargo = find_cargo(context, "mimalloc")
        with ui.step("fetch mimalloc"), context.cache.scratch("mimalloc") as work:
            write_text(work / "Cargo.toml", MANIFEST)
            done = cargo.run("vendor", "--respect-source-config", cwd=work)
            if done.status or MIMALLOC.sha256 not in (work / "Cargo.lock").read_text():
                why = done.tail() if done.status else f"its sha256 is not {MIMALLOC.sha256}"
                cure = "`--profile upstream` does without it."
                raise BuildFailed(f"could not fetch the crate {MIMALLOC.name}", why=why, cure=cure, log=cargo.log)
            shutil.move(work / "vendor" / MIMALLOC.name / "mimalloc", folder)

    return context.cache.entry("sources", f"mimalloc-{MIMALLOC.version}", fetch) / "mimalloc"


def c_flags(sources: Path) -> list[str]:
    return [*C_FLAGS, f"-I{sources / 'include'}", f"-I{sources / 'src'}"]


def build(workshop: Workshop, flags: Flags) -> Flags:
    """Compile it with the stack's C compiler, and return the flags that link it in."""
    stack, compiled = workshop.inputs.stack, workshop.folder / "allocator.o"
    if not compiled.exists():
        sources, wrapper = fetch_sources(workshop.context), workshop.folder / "allocator.c"
        write_text(wrapper, SOURCE.read_text())
        command = [stack.toolchain.cc.path, *flags.c, *c_flags(sources), "-c", wrapper.name, "-o", "partial.o"]
        with ui.step(f"compile mimalloc with {stack.name}") as step:
            answer = stack.environment.ask("run", {"commands": [command], "folder": workshop.folder}, step=step)
            if answer.result["status"]:
                raise Unusable(
                    f"stack {stack.name} cannot do the profile {workshop.inputs.profile}: mimalloc does not compile",
                    why="\n".join([stack.toolchain.cc.version, *answer.output.splitlines()[:10]]),
                    cure="Use a stack with a C11 compiler (GCC 4.9 or later), or `--profile upstream`.",
                    log=answer.log,
                )
        (workshop.folder / "partial.o").replace(compiled)
    # The libraries again, since the linker has passed them by the time it reads this object.
    arguments = [str(compiled), *WRAP_FLAGS, "-lpthread", "-lc", "-lgcc"]
    return Flags(extension=tuple(f"-Clink-arg={argument}" for argument in arguments))
