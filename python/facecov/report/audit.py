"""One run's results, with all that was concluded from them: the contents of a report."""

from dataclasses import dataclass
from functools import cached_property

from facecov._util.files import StrPath
from facecov.evaluation.gate import Verdict
from facecov.evaluation.results import Results, plain
from facecov.evaluation.stress_results import Stress
from facecov.report import data_files
from facecov.report.findings import Finding, find
from facecov.report.folder import report_folder

_PAGE = "report.html"
_STRESS_TABLE = "stress.csv"

FILE_NAMES = (*data_files.FILE_NAMES, _PAGE, _STRESS_TABLE)


@dataclass(frozen=True)
class Audit:
    results: Results
    verdict: Verdict | None = None
    stress: Stress | None = None
    command: str | None = None  # that repeats the run

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        return find(self.results)

    def write(self, out: StrPath) -> None:
        """Replace the report in the folder `out`. It shows faces only where the results have `worst`."""
        from facecov.report.page import write_page  # a run that writes no files loads no templates

        extra = {"findings": self.findings, "verdict": self.verdict, "stress": self.stress}
        with report_folder(out) as staging:
            data_files.write_data_files(self.results, staging, plain(extra))
            if self.stress is not None:
                data_files.write_csv(staging / _STRESS_TABLE, data_files.stress_rows(self.stress))
            write_page(self, staging / _PAGE)
