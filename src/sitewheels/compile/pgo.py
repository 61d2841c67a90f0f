"""Profile-guided optimisation: compile with counters, run the recipe's workload, and give rustc the counts."""

from dataclasses import replace
from pathlib import Path

from sitewheels import ui, wheels
from sitewheels.compile.flags import Flags
from sitewheels.compile.inputs import Inputs
from sitewheels.compile.workshop import Workshop
from sitewheels.context import Context
from sitewheels.environments.conda import conda_prefix
from sitewheels.errors import BadInput, BuildFailed, Unusable
from sitewheels.files import key_of, sha256_of

MERGED = "merged.profdata"
INSTEAD = "`--profile tuned`"


def workload(context: Context, inputs: Inputs) -> list[Path]:
    """The script, then its arguments."""
    if not (script := inputs.source.recipe.train):
        cure = f"Name a script as `train` in recipes/{inputs.source.recipe.name}/recipe.toml, or use {INSTEAD}."
        raise BadInput(f"the profile pgo needs a workload, and {inputs.source} has none", cure=cure)
    files = [script, *context.site.settings.train_on]
    for file in files:
        if not file.is_file():
            cure = "Check the recipe's `train`, and `train_on` in site.toml."
            raise BadInput(f"cannot train on {file}: it is not a file", cure=cure)
    return files


def workload_key(context: Context, inputs: Inputs) -> str:
    return key_of([(file.name, sha256_of(file)) for file in workload(context, inputs)])


def deviation(context: Context, inputs: Inputs) -> str:
    names = " ".join(file.name for file in workload(context, inputs))
    return f"profile-guided optimisation, trained by {names} ({workload_key(context, inputs)})"


def find_profdata(context: Context, inputs: Inputs) -> str:
    """An llvm-profdata of the same LLVM as the stack's rustc, since the format of the counts changes with it."""
    stack = inputs.stack
    found = stack.environment.question("profiler", {"rustc": stack.toolchain.rustc.path})
    refusal = f"stack {stack.name} cannot do the profile pgo"
    if found["error"]:
        raise Unusable(refusal, why=found["error"], cure=f"Use another Rust, or {INSTEAD}.")
    if found["profdata"]:
        return str(found["profdata"])
    llvm = found["llvm"]
    try:
        return str(conda_prefix(context, f"llvm{llvm}", [f"llvm-tools {llvm}.*"]) / "bin" / "llvm-profdata")
    except Unusable as error:
        why = f"it has no llvm-profdata of LLVM {llvm}, and {error.what}"
        cure = f"Put one on its PATH (with rustup: `rustup component add llvm-tools`), or use {INSTEAD}."
        raise Unusable(refusal, why=why, cure=cure) from error


def train(workshop: Workshop, flags: Flags) -> Flags:
    """The flags that use the counts. Further Pythons share them, as they share the compiled crates."""
    counts = workshop.context.cache.entry("counts", workshop.folder.name, lambda out: _count(workshop, flags, out))
    return Flags(rust=(f"-Cprofile-use={counts / MERGED}",))


def _count(workshop: Workshop, flags: Flags, out: Path) -> None:
    context, inputs = workshop.context, workshop.inputs
    files, profdata = workload(context, inputs), find_profdata(context, inputs)
    with context.cache.scratch("pgo") as work:
        raw, built = work / "raw", work / "built"
        for folder in (raw, built):
            folder.mkdir()
        counting = flags + Flags(rust=(f"-Cprofile-generate={raw}",))
        report = replace(workshop, folder=work / "workshop").compile(counting, built, "instrument")
        wheels.unpack(built / report["wheel"], work / "installed")
        request = {
            "commands": [
                [inputs.stack.toolchain.facts.executable, "-sB", *files],
                [profdata, "merge", "--output", out / MERGED, raw],
            ],
            "folder": work,
            "env": {"PYTHONPATH": work / "installed", "LD_LIBRARY_PATH": built / "libraries"},
        }
        with ui.step(f"train {inputs}") as step:
            answer = inputs.stack.environment.ask(
                "run", request, paths=[file.parent for file in files], heavy=True, step=step
            )
            if answer.result["status"]:
                failure = "failed" if any(raw.iterdir()) else "failed, or never imported the package"
                why = "\n".join(answer.output.splitlines()[-15:])
                cure = f"Mend {files[0]} or the files in `train_on`, or use {INSTEAD}."
                raise BuildFailed(f"the workload for {inputs.source} {failure}", why=why, cure=cure, log=answer.log)
