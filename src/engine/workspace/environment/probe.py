# Says where this Python keeps its packages and their scripts.
import sys

del sys.path[0]
import json, os, site, sysconfig

is_venv = sys.prefix != sys.base_prefix
base = os.path.realpath(sys.executable)
if is_venv and base.startswith(os.path.realpath(sys.prefix) + os.sep):
    base = os.path.join(sys._home, "python%d.%d" % sys.version_info[:2])
sites = site.getsitepackages() + [site.getusersitepackages()]
scripts = [os.path.dirname(sys.executable), sysconfig.get_path("scripts")]
if site.ENABLE_USER_SITE:
    scripts.insert(0, os.path.join(site.getuserbase(), "bin"))
print()
print(json.dumps({
    "executable": sys.executable,
    "base": base,
    "version": "%d.%d.%d" % sys.version_info[:3],
    "library": os.path.basename(sysconfig.get_path("stdlib")),
    "venv": sys.prefix if is_venv else None,
    "sites": [folder for folder in sys.path if folder in sites],
    "script_folders": list(dict.fromkeys(scripts)),
}))
