"""Install the project into .venv at the pinned versions, from wheels alone. `make` runs this.

Its syntax is that of Python 3.6, so that an old Python gets as far as the message.
"""

import re
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

OLDEST = (3, 11)
FOLDER, PINS = Path(".venv"), Path("constraints.txt")
PYTHON = str(FOLDER / "bin" / "python")
UNFINISHED = FOLDER / "unfinished"
INSTALL = [PYTHON, "-m", "pip", "install", "--quiet", "--no-compile", "--only-binary", ":all:"]
PROJECT = ["--editable", ".[dev]"]
# Snakemake needs `immutables`, whose wheels end here. A later Python can use one all the same,
# since the package falls back on pure Python.
LAST_IMMUTABLES = (3, 13)


def answer(code):
    """What the environment's Python prints for this code, or nothing if it cannot run it."""
    try:
        return subprocess.check_output(
            [PYTHON, "-c", code], stderr=subprocess.DEVNULL, encoding="utf-8"
        ).strip()
    except (OSError, subprocess.CalledProcessError):
        return ""


def runs_at_least(version):
    return answer(f"import sys; print(sys.version_info[:2] >= {version})") == "True"


def make_environment():
    """Keep one that works. Start again if it is broken, or if our first try never ended."""
    afresh = UNFINISHED.exists() or not runs_at_least(OLDEST)
    if not afresh and answer("import pip; print(pip)"):
        return
    version = "{}.{}".format(*sys.version_info)
    if sys.version_info < OLDEST:
        sys.exit(
            "markovlab needs Python {}.{} or later, and {} is {}. Name another, as in: "
            "make PYTHON=python3.13".format(*OLDEST, sys.executable, version)
        )
    if not find_spec("ensurepip"):
        sys.exit(
            f"{sys.executable} cannot make a virtual environment. On Debian or Ubuntu, run: "
            f"sudo apt install python{version}-venv"
        )
    venv.create(FOLDER, clear=afresh, symlinks=True)
    if afresh:
        UNFINISHED.touch()
    subprocess.check_output([PYTHON, "-m", "ensurepip", "--default-pip"])


def install(packages):
    if runs_at_least((3, LAST_IMMUTABLES[1] + 1)):
        pin = re.search(r"(?m)^immutables==\S+", PINS.read_text(encoding="utf-8"))[0]
        older = ["--python-version", "{}.{}".format(*LAST_IMMUTABLES), "--target", packages]
        subprocess.check_call([*INSTALL, "--no-deps", "--upgrade", *older, pin])
    # The pins are complete but for `connection_pool`, which has no wheel. Snakemake asks for it
    # and never imports it.
    pinned = [*INSTALL, "--no-deps", "--requirement", str(PINS), *PROJECT]
    tried = subprocess.run(pinned, stderr=subprocess.PIPE, encoding="utf-8", errors="replace")
    lacking = re.search(r"No matching distribution found for ([^\s;]+)", tried.stderr)
    if lacking:
        print(f"No wheel of {lacking[1]} was found: trying the newest versions that have wheels.")
        subprocess.check_call([*INSTALL, "--no-binary", "connection_pool", *PROJECT])
    elif tried.returncode:
        sys.exit(tried.stderr)


def main():
    make_environment()
    packages = answer("import sysconfig; print(sysconfig.get_path('purelib'))")
    print(f"Installing into {FOLDER}.", flush=True)
    install(packages)
    # pip would compile on one core, and the libraries' own tests too, which are half of the code.
    compileall = [PYTHON, "-W", "ignore", "-m", "compileall", "-qq", "-j0"]
    subprocess.call([*compileall, "-x", "site-packages/.*/tests/", packages, "src"])
    if UNFINISHED.exists():
        UNFINISHED.unlink()


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError:
        sys.exit("The installation failed, for the cause above. `make` will try it again.")
