"""Packages and environments that need no index."""

import subprocess
import sys
import zipfile
from pathlib import Path


def wheel(folder, name, version, source):
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": source,
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in files.items():
            archive.writestr(path, text)


def environment(folder, **files):
    """A virtual environment with these files among its packages. `a_py` stands for a.py."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    [packages] = Path(folder).glob("lib/*/site-packages")
    for name, text in files.items():
        (packages / ".".join(name.rsplit("_", 1))).write_text(text)
    return folder


def offline(wheels):
    """Variables with which pip and uv look only in this folder."""
    places = dict.fromkeys(("PIP_FIND_LINKS", "UV_FIND_LINKS"), str(wheels))
    return places | {"PIP_NO_INDEX": "1", "UV_OFFLINE": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
