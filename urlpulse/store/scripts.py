"""Loads the Lua files.

A file's first line is its shebang. Every script gets the key names and `lib/prelude.lua`, and then
the files of `lib/` that it lists in a `-- uses:` line. It reads its arguments from ARGV[2] on.
"""

import re
from functools import cache
from pathlib import Path

from urlpulse.store.connection import Script
from urlpulse.store.keys import LUA_KEYS

_FOLDER = Path(__file__).with_name("lua")


@cache
def load_script(name: str) -> Script:
    shebang, _, body = (_FOLDER / f"{name}.lua").read_text("utf-8").partition("\n")
    uses = re.search(r"^-- uses: (.+)$", body, re.MULTILINE)
    libraries = ["prelude", *(uses[1].split() if uses else [])]
    shared = [(_FOLDER / "lib" / f"{library}.lua").read_text("utf-8") for library in libraries]
    return Script("\n".join([shebang, LUA_KEYS, *shared, body]))
