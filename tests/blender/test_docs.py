import re
from pathlib import Path

import bpy
import pytest

from physbake import operators
from physbake.tools import reference

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_settings_page_is_up_to_date():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text(encoding="utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_scripting_page_runs_and_lists_every_operator():
    text = (ROOT / "docs" / "scripting.md").read_text(encoding="utf-8")
    (sample,) = re.findall(r"```python\n(.*?)```", text, re.DOTALL)
    exec(sample, {})
    assert bpy.context.object.data.shape_keys
    for operator in operators.CLASSES:
        assert f"`{operator.bl_idname.removeprefix('physbake.')}(" in text
