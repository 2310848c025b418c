"""A program that was written against a release keeps working. survey.py writes a release's list."""

import sys
from pathlib import Path

from tests.promises.interface import Interface
from tests.promises.survey import Survey

RELEASES = sorted(Path(__file__).parent.glob("release-*.txt"))
# Each is in CHANGELOG.md, and can still be set.
CHANGED_DEFAULTS = ("URLPULSE_CONCURRENCY=500", "URLPULSE_PROCESSES=1")


async def test_all_that_a_release_offered_is_still_there(tmp_path):
    present = await Survey(sys.executable, tmp_path).run()
    assert RELEASES
    missing = [
        f"{release.stem}: {each}"
        for release in RELEASES
        for each in Interface.from_text(release.read_text()).missing_from(present)
    ]
    missing = [each for each in missing if not each.endswith(CHANGED_DEFAULTS)]
    assert not missing, "\n".join(missing)


def test_a_stored_list_is_read_whole():
    written = Interface()
    written.add("flags of add", *(f"--flag-{number} VALUE" for number in range(30)))
    written.add("flags of edit", *written.facts["flags of add"])
    written.add("flags of check", "--verbose", *written.facts["flags of add"])
    assert Interface.from_text(written.to_text()) == written


def test_a_field_may_be_added_but_neither_removed_nor_retyped():
    old, new = Interface(), Interface()
    old.add_json("show", {"id": "a", "name": None, "last": [{"status": 200, "reason": "ok"}]})
    new.add_json("show", {"id": "a", "name": "A", "more": 1, "last": [{"status": "200"}]})
    assert Interface.from_text(old.to_text()).missing_from(new) == [
        "show .last: reason:text",
        "show .last: status:number",
    ]
