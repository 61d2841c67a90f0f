"""The folder in which a source is compiled. Its compiled crates serve the next Python."""

import json
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sitewheels import ui
from sitewheels.compile.flags import Flags, baseline_cpu, linker_flags
from sitewheels.compile.inputs import Inputs
from sitewheels.context import Context
from sitewheels.errors import BuildFailed
from sitewheels.files import write_json, write_text

SOURCE_DATE_EPOCH = "315532800"  # 1980, the earliest that a zip file can hold
LINES_SHOWN = 20


@dataclass(frozen=True)
class Workshop:
    context: Context
    inputs: Inputs
    folder: Path

    def compile(self, flags: Flags, out: Path, purpose: str = "compile") -> dict[str, Any]:
        """Leave a raw wheel in `out`, and return the probe's report. Other flags need another workshop."""
        self._lay_out(flags)
        total, seen = len(self.inputs.prepared.crates.needed), set()

        def count(line: str) -> None:
            if crate := re.match(r"\s+Compiling (\S+) v\S+", line):
                seen.add(crate[0])
                step.update(f"{len(seen)} of {max(total, len(seen))} crates, now {crate[1]}")

        with ui.step(f"{purpose} {self.inputs}") as step:
            answer = self.inputs.stack.environment.ask(
                "compile", self.request(flags, out), heavy=True, step=step, on_line=count,
                log=self.context.cache.new_log(f"compile-{self.inputs.source}"),
            )  # fmt: skip
            if answer.result["status"]:
                why = _telling_lines(answer.output)
                raise BuildFailed(f"could not compile {self.inputs}", why=why, log=answer.log)
        return answer.result

    def request(self, flags: Flags, out: Path) -> dict[str, object]:
        project, stack = self.inputs.source.project, self.inputs.stack
        return {
            "work": self.folder,
            "out": out,
            "backend": project.backend,
            "backend_path": [self.folder / "tree" / path for path in project.backend_path],
            "backend_folder": self.inputs.backend,
            "jobs": stack.config.jobs,
            "portable": stack.portable,
            "env": self.variables(flags),
        }

    def variables(self, flags: Flags) -> dict[str, str]:
        toolchain = self.inputs.stack.toolchain
        unplaced = [f"-ffile-prefix-map={path}={name}" for path, name in self._renamed_folders().items()]
        if re.search(r"\) [4-7]\.", toolchain.cc.version):  # GCC has this from 8
            unplaced = []
        c_flags = {"CFLAGS": [*flags.c, *unplaced], "CXXFLAGS": [*flags.cxx, *unplaced], "LDFLAGS": flags.ld}
        return {
            # Older `cc` crates split at every space, so a path with one can only be left out.
            **{name: shlex.join(word for word in words if " " not in word) for name, words in c_flags.items()},
            "CPPFLAGS": "",
            "CC": toolchain.cc.path,
            **({"CXX": toolchain.cxx.path} if toolchain.cxx.path else {}),
            "CARGO_HOME": str(self.folder / "cargo"),
            "CARGO_TARGET_DIR": str(self.folder / "target"),
            "CARGO_BUILD_TARGET": toolchain.triple,  # named, so that rustc is told which crates go into the wheel
            "CARGO_NET_OFFLINE": "true",
            "CARGO_INCREMENTAL": "0",
            "CARGO_TERM_COLOR": "never",
            "RUSTUP_TOOLCHAIN": toolchain.rust_sysroot,  # wins over a rust-toolchain file in any folder above
            "MATURIN_NO_INSTALL_RUST": "1",
            "PIP_NO_INDEX": "1",
            "PYTHONNOUSERSITE": "1",
            "PYTHONDONTWRITEBYTECODE": "1",
            "PYTHONUTF8": "1",
            "SOURCE_DATE_EPOCH": SOURCE_DATE_EPOCH,
            "TMPDIR": str(self.folder / "tmp"),
            **flags.env,
        }

    def _lay_out(self, flags: Flags) -> None:
        for name in ("tree", "tmp", "static"):
            shutil.rmtree(self.folder / name, ignore_errors=True)
        # The copy keeps its times, so cargo sees what it has compiled before.
        shutil.copytree(self.inputs.prepared.folder / "tree", self.folder / "tree", symlinks=True)
        (self.folder / "tmp").mkdir()
        write_text(self.folder / ".cargo" / "config.toml", self._cargo_config())
        remaps = [f"--remap-path-prefix={path}={name}" for path, name in self._renamed_folders().items()]
        settings = {
            "baseline": [baseline_cpu(self.inputs.stack.toolchain.facts.machine)],
            "every": linker_flags(self.inputs.stack.toolchain),
            "target": [*remaps, *flags.rust],
            "extension": [*self._static_libstdcxx(), *flags.extension],
        }
        write_json(self.folder / "rustc.json", settings)

    def _renamed_folders(self) -> dict[Path, str]:
        """No folder of this build may show in the binary, or the same source would not give the same wheel."""
        return {
            self.context.cache.root: "/cache",
            Path(self.inputs.stack.toolchain.rust_sysroot or "/rust"): "/rust",
            self.inputs.prepared.folder: "/build",
            self.folder: "/build",
        }

    def _static_libstdcxx(self) -> list[str]:
        """A new GCC's libstdc++ is as much a floor as glibc. The linker takes the first folder that has any kind."""
        archive = self.inputs.stack.toolchain.static_libstdcxx
        if not archive or self.inputs.stack.config.rpath == "site":
            return []
        (self.folder / "static").mkdir()
        (self.folder / "static" / "libstdc++.a").symlink_to(archive)
        return [f"-Lnative={self.folder / 'static'}"]

    def _cargo_config(self) -> str:
        replaced = {f"other-{at}": table for at, table in enumerate(self.inputs.prepared.crates.replaced)}
        tables = {
            name: {**table, "replace-with": "sitewheels"} for name, table in {"crates-io": {}, **replaced}.items()
        }
        tables["sitewheels"] = {"directory": str(self.inputs.prepared.folder / "vendor")}
        return "".join(
            f"[source.{name}]\n"
            + "".join(f"{key} = {json.dumps(text, ensure_ascii=False)}\n" for key, text in table.items())
            for name, table in tables.items()
        )


def _telling_lines(output: str) -> str:
    """From the first error on: the backend's own traceback, which comes last, only says that cargo failed."""
    lines = [line for line in output.splitlines() if not re.match(r"\s+(Compiling|Running) ", line)]
    first = next((at for at, line in enumerate(lines) if re.match(r"error(\[E\d+\])?:", line)), None)
    shown = lines[-LINES_SHOWN:] if first is None else lines[first : first + LINES_SHOWN]
    return "\n".join(line[:300] for line in shown)
