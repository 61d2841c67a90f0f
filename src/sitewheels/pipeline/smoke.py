"""Smoke-testing wheels, and keeping the results in their records."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from sitewheels.config.context import Context
from sitewheels.environments.observations import last_observation
from sitewheels.platform.platform import Platform
from sitewheels.platform.python import PythonVersion
from sitewheels.probe import protocol
from sitewheels.repair.audit import audit
from sitewheels.repair.grafting import LibrarySources
from sitewheels.repair.loader import Loader, library_queries
from sitewheels.smoke.evidence import Evidence
from sitewheels.smoke.run import SmokeOptions
from sitewheels.smoke.stage import Tester
from sitewheels.util import ui
from sitewheels.util.errors import BadInput
from sitewheels.util.findings import Finding
from sitewheels.wheel.binaries import Binaries
from sitewheels.wheel.compatibility import default_python
from sitewheels.wheel.record import Record, Result, update_record
from sitewheels.wheel.wheel import Wheel
from sitewheels.wheelhouse.lookup import publication_of
from sitewheels.wheelhouse.retests import record_retest


@dataclass(frozen=True)
class CheckAuditor:
    """Gives the smoke test the verdict that `sitewheels check` would give."""

    sources: LibrarySources

    def queries(self, binaries: Binaries) -> list[protocol.LibraryQuery]:
        return library_queries(binaries)

    def obstacles(self, wheel: Wheel, target: str, platform: Platform, traces: Sequence[str]) -> Sequence[Finding]:
        loader = Loader.of_traces(target, platform, wheel.binaries(), traces)
        return audit(wheel, wheel.binaries(), loader, self.sources).obstacles


def make_tester(context: Context, options: SmokeOptions | None = None, *, reuse: bool = False) -> Tester:
    auditor = CheckAuditor(LibrarySources(context.site.settings.exclude))
    return Tester(Evidence(context, last_observation), auditor, options or SmokeOptions(), reuse)


def smoke_and_record(
    tester: Tester, wheel: Wheel, targets: Sequence[str], pythons: Sequence[PythonVersion] = ()
) -> list[Result]:
    """Test one wheel, and record the results. With no `pythons`, it is tried with those that the gate asks for."""
    pythons = pythons or tester.evidence.site_pythons(wheel) or [default_python(wheel, ())]
    results = tester.test([wheel], tester.places(targets, pythons))
    record_results(tester.evidence, results)
    return results[wheel]


def record_results(evidence: Evidence, results: Mapping[Wheel, Sequence[Result]]) -> None:
    """Add results to each wheel's record, which for a published wheel is in its wheelhouse."""
    for wheel, found in results.items():
        # A result with no basis only says that a Python which was asked for does not fit.
        if new := [result for result in found if result.basis and result not in wheel.record.results]:
            single_python = {result.target for result in new if not evidence.chooses_python(result.target)}
            _record(evidence.context, wheel, new, single_python)


def _record(context: Context, wheel: Wheel, results: Sequence[Result], single_python: set[str]) -> None:
    site, directory = context.site, wheel.path.parent

    def update(record: Record) -> Record:
        required = site.required_targets if site.has_file else record.required_targets
        return replace(record.with_results(results, single_python), cpu=wheel.cpu, required_targets=required)

    if not os.access(directory, os.W_OK):
        ui.warn(f"{directory} is read-only, so these results are not recorded; to publish, smoke a copy")
    elif not (publication := publication_of(wheel)):
        wheel.record = update_record(wheel.path, wheel.sha256, update)
    elif not publication.entry or publication.entry.filename != wheel.path.name:
        ui.note(f"the wheelhouse has no record under the name {wheel}, so these results are not recorded")
    else:
        try:
            record_retest(publication.root, publication.entry, results, single_python)
        except BadInput as error:
            ui.warn(f"these results are not recorded: {error.what}")
