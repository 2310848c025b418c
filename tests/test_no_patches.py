"""Importing URLPulse changes nothing that the rest of the process shares."""

import json
import subprocess
import sys

IMPORT_ALL = """
import importlib, pkgutil, urlpulse
for module in pkgutil.walk_packages(urlpulse.__path__, "urlpulse."):
    if module.name != "urlpulse.__main__":
        importlib.import_module(module.name)
"""

# Libraries set themselves up as they are imported, so all of them come before the first look.
COMPARE = """
import codecs, importlib, json, logging, sys, types

for name in json.load(sys.stdin):
    if name not in sys.modules:
        try:
            importlib.import_module(name)
        except ImportError:  # an alias that another module makes
            pass
libraries = {name: module for name, module in sys.modules.items() if name != "__main__"}

def look():
    found = {}
    for name, module in libraries.items():
        for key, value in list(vars(module).items()):
            if callable(value) or isinstance(value, types.ModuleType):
                found[f"{name}.{key}"] = value
            if isinstance(value, type):
                found |= {f"{name}.{key}.{k}": v for k, v in vars(value).items() if callable(v)}
    return found

def loggers():
    return {
        f"logger {each.name}": (each.level, each.propagate, each.disabled, [*each.handlers], [*each.filters])
        for each in [logging.root, *logging.root.manager.loggerDict.values()]
        if isinstance(each, logging.Logger) and not each.name.startswith("urlpulse")
    }

changed = []
register_error = codecs.register_error
codecs.register_error = lambda name, handler: (changed.append(f"codec {name}"), register_error(name, handler))
attributes, logs = look(), loggers()
exec(sys.argv[1], {})
now = look()
changed += [name for name, value in attributes.items() if now.get(name) is not value]
changed += [name for name, state in loggers().items() if state != logs.get(name, (0, True, False, [], []))]
print(json.dumps(changed))
"""

PATCHES = """
import codecs, logging, requests
requests.Session.send = lambda *args: None
logging.getLogger("apprise").propagate = False
codecs.register_error("mine", print)
"""


def python(code, *args, given=None):
    """Collecting garbage, meanwhile and at the end, would take a third of the time."""
    command = [sys.executable, "-uc", f"import gc; gc.disable()\n{code}\nimport os; os._exit(0)", *args]
    done = subprocess.run(command, input=given, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def changed_by(code):
    loaded = python(f"{code}\nimport json, sys; print(json.dumps(list(sys.modules)))")
    libraries = [name for name in loaded if not name.startswith("urlpulse")]
    return python(COMPARE, code, given=json.dumps(libraries))


def test_importing_every_module_leaves_libraries_codecs_and_loggers_alone():
    assert changed_by(IMPORT_ALL) == []


def test_a_patch_would_be_found():
    assert {"requests.Session.send", "logger apprise", "codec mine"} <= set(changed_by(PATCHES))
