import subprocess
import sys

from facecov._util.text import columns
from facecov.report.sections import SECTIONS


def test_no_two_sections_share_a_name_or_a_file():
    names = [name for section in SECTIONS for name in (section.name, *section.csv_files)]
    assert len(set(names)) == len(names)


def test_the_terminal_report_loads_no_templates():
    script = "import sys, facecov.report.audit, facecov.report.terminal; print('jinja2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_columns_line_up_whatever_the_script():
    thai = "\u0e01\u0e34"  # its vowel stands above the letter, yet has no combining class
    assert columns([["name", "n"], ["東京", "1"], [thai, "2"]]) == ["name  n", "東京  1", f"{thai}     2"]
