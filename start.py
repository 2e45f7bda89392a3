"""Install Spectralift into .venv and try it. Needs only Python 3.11+ and pip.

python3 start.py        start the service and run the demo (takes the options of `spectralift demo`)
python3 start.py stop   stop that service; its data stays
python3 start.py test   run the tests (takes pytest's options)
"""

import os
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent
PYTHON = ROOT / ".venv" / "bin" / "python"
# A tested version with no wheel for this Python would be compiled from source, for minutes and often in vain.
SLOW_TO_BUILD = "h5py,llvmlite,matplotlib,numba,numpy,obstore,pandas,pydantic-core,py-rattler,rasterio,scipy"


def install(extras: str = "") -> None:
    print(f"Installing into {ROOT / '.venv'} (the first time takes a minute or two)", flush=True)
    if not PYTHON.exists():
        venv.create(ROOT / ".venv", symlinks=True, with_pip=find_spec("ensurepip") is not None)
    # Debian's Python cannot put pip into an environment by itself. There the machine's pip does it.
    has_pip = PYTHON.with_name("pip").exists()
    pip = [str(PYTHON), "-m", "pip"] if has_pip else [sys.executable, "-m", "pip", "--python", str(PYTHON)]
    command = [*pip, "install", "--quiet", "--disable-pip-version-check", "pip", "--editable", f".{extras}"]
    tested = ["--constraint", "constraints.txt", "--only-binary", SLOW_TO_BUILD]
    if not subprocess.call([*command, *tested], cwd=ROOT, stderr=subprocess.DEVNULL):
        return
    print("The versions in constraints.txt do not fit this machine. Trying the newest that do.", flush=True)
    if subprocess.call(command, cwd=ROOT):
        sys.exit("The installation failed. pip's message above says why.")


def main() -> int:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Spectralift needs Python 3.11 or later, and this is {sys.version.split()[0]}.")
    if sys.platform == "win32":
        sys.exit("The service does not run on Windows itself. Use WSL or Docker.")
    command, options = sys.argv[1:2], sys.argv[2:]
    demo = [str(PYTHON), "-m", "spectralift", "demo"]
    if command in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    if command == ["stop"]:
        if not PYTHON.exists():
            sys.exit("Nothing is installed here, so there is nothing to stop.")
        return subprocess.call([*demo, "--stop", *options])
    if command == ["test"]:
        install("[test]")
        # The tests start Python hundreds of times, and each start would compile the source anew.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        # Many tests wait on servers, so one more process than cores keeps those busy.
        side_by_side = ["--numprocesses", str(min((os.cpu_count() or 1) + 1, 6)), "--dist", "loadfile"]
        return subprocess.call([str(PYTHON), "-m", "pytest", *side_by_side, *options], cwd=ROOT)
    install()
    return subprocess.call([*demo, *sys.argv[1:]])


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
