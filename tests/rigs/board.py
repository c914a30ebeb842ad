"""A stand-in for a fresh board: this machine's system, seen through a throwaway overlay in private namespaces.

It boots a real systemd with D-Bus, the journal and an sshd on loopback. The user `pi` needs a password for sudo.
"""

import os
import shlex
import subprocess
from contextlib import suppress
from pathlib import Path

import psutil

from rigs.fetched import call
from rigs.processes import free_port, wait_for

PASSWORD = "made-up pass'word"

_DISKS = """
mount -t tmpfs tmpfs disk; cd disk; mkdir upper work root
mount -t overlay overlay -o lowerdir=/,upperdir=upper,workdir=work root; cd root
for empty in opt home root etc/systemd/system etc/apt etc/ssh var/lib/apt/lists var/log; do
    mount -t tmpfs -o mode=755,size=2g tmpfs $empty
done
echo made; read _
"""
# Neither the kernel's settings nor this machine's devices and cgroups are within its reach.
_BOOT = """
cd "$0"; mount --rbind . .; cd "$0"
mount -t proc proc proc; mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys; mount -t cgroup2 cgroup2 sys/fs/cgroup
for empty in dev run; do mount -t tmpfs -o mode=755 tmpfs $empty; done
mount -t tmpfs tmpfs tmp
for device in null zero full random urandom; do cp -a /dev/$device dev/; done
mkdir -p mnt; pivot_root . mnt; umount -l /mnt
exec setpriv --bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio,-net_admin,-audit_control,-audit_read,-syslog \
    env -i container=avedge-test SYSTEMD_UNIT_PATH=/etc/systemd/system /lib/systemd/systemd
"""
_BORROWED_UNITS = ("dbus.socket", "dbus.service", "systemd-journald.socket", "systemd-journald.service")
_EARLY = "[Unit]\nDefaultDependencies=no\n"
_UNITS = {
    "default.target": "[Unit]\nWants=multi-user.target\n",
    "multi-user.target": "[Unit]\nWants=sshd.service dbus.service\n",
    "basic.target": _EARLY,
    "sysinit.target": f"{_EARLY}Wants=systemd-journald.service systemd-tmpfiles-setup.service\n"
    "After=systemd-tmpfiles-setup.service\n",
    "systemd-tmpfiles-setup.service": f"{_EARLY}[Service]\nType=oneshot\nRemainAfterExit=yes\n"
    "ExecStart=systemd-tmpfiles --create --prefix=/run/lock --prefix=/run/avedge\n",
    "sshd.service": "[Unit]\nAfter=dbus.service\n[Service]\nExecStart=/usr/sbin/sshd -D\nRuntimeDirectory=sshd\n",
}


def unmet_need():
    if os.geteuid() or not _cgroups():
        return "needs root and cgroup2"
    if subprocess.run(["unshare", "-Cmpf", "true"], capture_output=True).returncode:
        return "needs namespaces"
    return None


def _cgroups():
    return next((Path(each.mountpoint) for each in psutil.disk_partitions(all=True) if each.fstype == "cgroup2"), None)


class Board:
    def __init__(self, folder, sudo_deb):
        self.folder, self.port, self._sudo_deb = folder, free_port(), sudo_deb
        self.ssh_config = folder / "ssh config"
        self._root, self._cgroup = folder / "disk/root", _cgroups() / f"avedge-test-{os.getpid()}-{self.port}"
        self._disks = self._machine = None

    def __enter__(self):
        (self.folder / "disk").mkdir()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._disks = subprocess.Popen(["unshare", "-m", "sh", "-ec", _DISKS], cwd=self.folder, **pipes)
        try:
            assert self._disks.stdout.readline() == b"made\n"
            self._flash()
            self.power_on()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.power_off()
        self._disks.communicate(b"\n")

    def path(self, name):
        """On its disk. Absolute links lead out of the board: follow those with `sh`."""
        return Path(f"/proc/{self._disks.pid}/root{self._root}{name}")

    def write(self, name, text, mode=0o644):
        (path := self.path(name)).parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        path.write_text(text)
        path.chmod(mode)

    def sh(self, script, **options):
        """As root, on the running board."""
        enter = ["nsenter", "-t", str(self._init.pid), "-a", "env", "-i", "PATH=/usr/sbin:/usr/bin:/sbin:/bin"]
        return call(*enter, "sh", "-ec", script, **options).strip()

    def _flash(self):
        for key in ("host", "user"):
            call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.folder / key)
        self.write("/etc/ssh/host", (self.folder / "host").read_text(), 0o600)
        self.write("/etc/ssh/allowed", (self.folder / "user.pub").read_text())
        server = f"ListenAddress 127.0.0.1:{self.port}\nHostKey /etc/ssh/host\nAuthorizedKeysFile /etc/ssh/allowed\n"
        self.write("/etc/ssh/sshd_config", f"{server}UsePAM no\nStrictModes no\nPasswordAuthentication no\n")
        (self.folder / "known").write_text(f"board {(self.folder / 'host.pub').read_text()}")
        self.ssh_config.write_text(
            f"HostName 127.0.0.1\nPort {self.port}\nUser pi\nHostKeyAlias board\nBatchMode yes\nIdentitiesOnly yes\n"
            f'IdentityAgent none\nIdentityFile "{self.folder}/user"\nUserKnownHostsFile "{self.folder}/known"\n'
            "GlobalKnownHostsFile /dev/null\nKexAlgorithms curve25519-sha256\n"
        )
        for name, text in _UNITS.items():
            self.write(f"/etc/systemd/system/{name}", text)
        for name in _BORROWED_UNITS:
            self.write(f"/etc/systemd/system/{name}", Path("/lib/systemd/system", name).read_text())
        self.write("/etc/fstab", "")
        self.write("/etc/hosts", f"127.0.0.1 localhost {os.uname().nodename}\n")
        self.path("/sudo.deb").write_bytes(self._sudo_deb.read_bytes())
        for name in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists/partial"):
            self.path(f"/{name}").mkdir()

    def install_user(self):
        self.sh(
            "dpkg -i --no-triggers --force-confnew /sudo.deb; dpkg -r --no-triggers --force-depends libportaudio2; "
            "groupadd -rf systemd-journal; useradd -m -s /bin/sh -G sudo,systemd-journal pi; "
            f"echo {shlex.quote(f'pi:{PASSWORD}')} | chpasswd -c SHA256"
        )

    def power_on(self):
        self._cgroup.mkdir()
        boot = ["nsenter", "-t", str(self._disks.pid), "-m", "unshare", "-Cmpuif", "--kill-child", "sh", "-ec", _BOOT]
        command = ["sh", "-c", 'echo $$ >"$0" && exec "$@"', self._cgroup / "cgroup.procs", *boot, self._root]
        self._machine = subprocess.Popen(command, stdin=subprocess.DEVNULL, start_new_session=True)
        (self._init,) = wait_for(psutil.Process(self._machine.pid).children)
        scan = ["ssh-keyscan", "-t", "ed25519", "-p", str(self.port), "127.0.0.1"]
        wait_for(lambda: self._machine.poll() is not None or subprocess.run(scan, capture_output=True).stdout)
        assert self._machine.poll() is None, "the board did not boot"

    def power_off(self):
        if self._machine:
            with suppress(psutil.NoSuchProcess):
                for init in psutil.Process(self._machine.pid).children():
                    init.kill()
            self._machine.wait()
            self._machine = None
            for folder, _, _ in os.walk(self._cgroup, topdown=False):
                Path(folder).rmdir()

    def processes(self, word):
        found = []
        for process in self._init.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                found += [process] if word in " ".join(process.cmdline()) else []
        return found
