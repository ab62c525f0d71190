"""Writes the reference tables of docs/settings.md from the code. A test fails when they are out of date."""

from itertools import groupby
from pathlib import Path

import msgspec

from surefoot.settings import Settings
from surefoot.settings.index import SETTINGS, Setting

PAGE = Path(__file__).parents[1] / "docs" / "settings.md"
MARK = "<!-- The rest is written by scripts/settings_page.py. -->\n"


def page() -> str:
    summaries = {group.name: group.type.__doc__.splitlines()[0] for group in msgspec.structs.fields(Settings)}
    lines = []
    for group, settings in groupby(SETTINGS.values(), lambda setting: setting.group):
        lines += ["", f"## {group.capitalize()}", "", summaries[group], ""]
        lines += ["| Setting | Default | Meaning |", "|---|---|---|", *map(row, settings)]
    return PAGE.read_text("utf-8").partition(MARK)[0] + MARK + "\n".join(lines) + "\n"


def row(setting: Setting) -> str:
    default = "" if setting.default in (None, "", (), {}) else f"`{msgspec.json.encode(setting.default).decode()}`"
    notes = [setting.description]
    if setting.choices:
        notes.append(f"One of {', '.join(f'`{value}`' for value in setting.choices)}.")
    if setting.file_only:
        notes.append("In the file only.")
    elif setting.is_list:
        notes.append("A list.")
    return f"| `{setting.name}` | {default} | {' '.join(notes)} |"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
