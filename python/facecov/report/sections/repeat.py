"""What it takes to repeat the run. The template reads all of it from the results."""

from facecov.report.section import Section

SECTION = Section(name="repeat", title="Repeating the run", page=lambda audit: {})
