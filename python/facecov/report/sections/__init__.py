"""The sections of a report. Each is one module here and one template; see `facecov.report.section`."""

from facecov.report.sections import (
    covariates,
    decisions,
    discard,
    findings,
    overall,
    repeat,
    stress,
    systems,
    verdict,
    worst,
    worst_group,
)

# These stand above the page's table of contents.
SUMMARY = (verdict.SECTION, findings.SECTION)
# In the order of the page and of the terminal. A new section goes here.
DETAILS = (
    overall.SECTION,
    decisions.SECTION,
    worst_group.SECTION,
    covariates.SECTION,
    systems.SECTION,
    discard.SECTION,
    stress.SECTION,
    worst.SECTION,
    repeat.SECTION,
)
SECTIONS = (*SUMMARY, *DETAILS)
