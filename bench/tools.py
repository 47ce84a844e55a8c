"""Installs the peers and the scorer under target/bench, each when it is first needed."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

BENCH = Path(__file__).resolve().parent
WORK = Path(os.environ["COLDGATE"]).parents[1] / "bench"
OXIMG = "0.18.1"
NODE = (20, 9)


def run(*command: str | Path, cwd: Path | None = None) -> None:
    """What it prints is kept apart from the figures."""
    if not shutil.which(command[0]):
        raise SystemExit(f"{command[0]} is missing")
    if subprocess.run(command, cwd=cwd, stdout=sys.stderr).returncode:
        raise SystemExit(f"this failed: {' '.join(map(str, command))}")


def folder(name: str) -> Path:
    (WORK / name).mkdir(parents=True, exist_ok=True)
    return WORK / name


@cache
def node(script: Path) -> tuple[str, ...]:
    """The command that runs a script where it can import sharp."""
    version = subprocess.getoutput("node -p process.versions.node").split(".")
    if not version[0].isdigit() or tuple(map(int, version[:2])) < NODE:
        raise SystemExit(f"sharp needs Node {NODE[0]}.{NODE[1]} or later, with npm: see https://nodejs.org")
    home, wanted = folder("sharp"), BENCH / "sharp/package.json"
    installed = home / "installed.json"
    if not installed.exists() or installed.read_bytes() != wanted.read_bytes():
        shutil.copyfile(wanted, home / wanted.name)
        run("npm", "install", "--no-audit", "--no-fund", cwd=home)
        shutil.copyfile(wanted, installed)
    return "node", str(shutil.copyfile(script, home / script.name))


def oximg() -> Path:
    """Without AVIF, for which it needs SVT-AV1 4."""
    program = WORK / f"oximg-{OXIMG}/bin/oximg"
    if not program.exists():
        run("cargo", "install", "--locked", "--root", program.parents[1], f"oximg@{OXIMG}")
    return program


@cache
def scorer() -> Path:
    run("cargo", "build", "--quiet", "--release", "--locked", "--target-dir", folder("score"), cwd=BENCH / "score")
    return WORK / "score/release/score"


def unpacked(package: str) -> Path:
    """The root of a Debian package's files. It is downloaded, and not installed."""
    root = folder("packages") / package
    if not root.exists():
        partial = folder("packages/partial")
        run("apt-get", "-qq", "download", package, cwd=partial)
        archive = max(partial.glob(f"{package}_*.deb"))
        run("dpkg", "-x", archive, partial / package)
        (partial / package).rename(root)
        archive.unlink()
    return root
