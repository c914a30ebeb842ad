"""All that needs root: packages, the service's account, its folders and its unit."""

import grp
import os
import pwd
import shlex
import subprocess
from pathlib import Path
from typing import NamedTuple

from .layout import ACCOUNT, CLIPS, CURRENT, DATA, HOME, LIVE, RETRAINED, UNIT, Refusal, run

# sounddevice's wheel for Linux holds no PortAudio. pip's own wheel installs into an environment that has no pip.
PACKAGES = ("libportaudio2", "python3-pip-whl")
UNIT_FILE = Path("/etc/systemd/system") / UNIT
_FOLDERS_FILE = Path("/etc/tmpfiles.d/avedge.conf")
_APT = "DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=120"


class Step(NamedTuple):
    summary: str
    script: str


def missing_packages() -> list[str]:
    query = ["dpkg-query", "-W", "-f", "${db:Status-Status}"]
    return [name for name in PACKAGES if subprocess.run([*query, name], capture_output=True).stdout != b"installed"]


def package_downloads() -> list[tuple[str, str]]:
    """The address and SHA-256 of each package that apt would fetch."""
    if not (missing := missing_packages()):
        return []
    options = [
        "-qq",
        "--print-uris",
        "--no-install-recommends",
        "-oAcquire::ForceHash=SHA256",
        "-oDir::Cache=/dev/null",
    ]
    try:
        listing = run("apt-get", "install", *options, *missing, doing="listing packages")
    except Refusal as refusal:
        raise Refusal(f"{refusal}; run sudo apt-get update on the board once, with a network") from None
    return [(line.split()[0].strip("'"), line.rpartition("SHA256:")[2]) for line in listing.splitlines()]


def steps(unit: str, debs: Path | None = None) -> list[Step]:
    """Those that are still to do. Each may be cut short and done again."""
    user, due = pwd.getpwuid(os.getuid()).pw_name, []
    if missing := missing_packages():
        online = f"{_APT} update; {_APT} install -y --no-install-recommends {' '.join(missing)}"
        offline = f"dpkg -i {shlex.quote(str(debs))}/*.deb"
        due.append(Step(f"install {' and '.join(missing)}", offline if debs else online))
    if not (_FOLDERS_FILE.exists() and LIVE.is_symlink()):
        due += _account_steps(user)
    elif HOME.stat().st_uid != os.getuid():
        raise Refusal(f"{HOME} belongs to {HOME.owner()}; deploy as that user")
    if not UNIT_FILE.exists() or UNIT_FILE.read_text() != unit:
        due.append(unit_step(unit))
    return due


def unit_step(unit: str) -> Step:
    return Step(
        f"install and enable {UNIT}", f"{_write(UNIT_FILE, unit)}; systemctl daemon-reload; systemctl enable {UNIT}"
    )


def _account_steps(user: str) -> list[Step]:
    known = {group.gr_name for group in grp.getgrall()}
    add = [] if ACCOUNT in known else [f"useradd --system --user-group -d {DATA} -s /usr/sbin/nologin {ACCOUNT}"]
    uid = os.getuid()
    verbs = ", ".join(f"/usr/bin/systemctl {verb} {UNIT}" for verb in ("start", "start --no-block", "stop", "reload"))
    folders = [f"d {HOME} 2750 {uid} {ACCOUNT}", f"d {LIVE.parent} 0755 {uid} {ACCOUNT}", f"L {LIVE} - - - - {CURRENT}"]
    folders += [f"d {path} 2770 {uid} {ACCOUNT}" for path in (DATA, CLIPS, RETRAINED)]
    return [
        Step(
            f"add the account {ACCOUNT}, and {user} to its group",
            "; ".join([*add, f"usermod -aG {ACCOUNT} -- {shlex.quote(user)}"]),
        ),
        Step(
            f"let {user} start, stop and reload {UNIT} with no password",
            _write(Path("/etc/sudoers.d/avedge"), f"#{uid} ALL=(root) NOPASSWD: {verbs}\n", "0440"),
        ),
        Step(
            f"make {HOME}, {DATA} and /usr/local/bin/avedge",
            f"[ -e /usr/local/bin/avedge ] || ln -sf {CURRENT}/runtime/bin/avedge /usr/local/bin/avedge; "
            + _write(_FOLDERS_FILE, "\n".join(folders) + "\n")
            + f"; systemd-tmpfiles --create {_FOLDERS_FILE}",
        ),
    ]


def _write(path: Path, text: str, mode: str = "0644") -> str:
    draft = f"{path}.part"  # sudo and systemd both pass over such a name
    return f"printf %s {shlex.quote(text)} >{draft}; chmod {mode} {draft}; sync {draft}; mv {draft} {path}"


def needs_password() -> bool:
    try:
        as_root([], None)
    except Refusal:
        return True
    return False


def as_root(due: list[Step], password: str | None) -> None:
    # With its input closed first, nothing can read a password that sudo did not ask for.
    script = "\n".join(["exec </dev/null; umask 022", *(step.script for step in due)])
    sudo = [] if os.getuid() == 0 else ["sudo", "-n"] if password is None else ["sudo", "-S", "-p", ""]
    run(*sudo, "sh", "-ec", script, given=f"{password or ''}\n", doing="setting up with sudo")
