import getpass
import shutil
import socket
from contextlib import suppress
from pathlib import Path

from rigs.fetched import call
from rigs.processes import Server, free_port, wait_for

PROGRAMS = ("ssh", "sshd", "ssh-keygen")


class Sshd(Server):
    """On loopback, for this user, with keys of its own. With `config`, every host name leads to it."""

    def __init__(self, folder):
        self.folder, self.port, self.config = folder, free_port(), folder / "ssh_config"
        for key in ("host", "user"):
            call("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key)
        (folder / "known").write_text(f"rig {(folder / 'host.pub').read_text()}")
        self.config.write_text(
            f"HostName 127.0.0.1\nPort {self.port}\nUser {getpass.getuser()}\nHostKeyAlias rig\nBatchMode yes\n"
            f"IdentitiesOnly yes\nIdentityAgent none\nIdentityFile {folder}/user\nUserKnownHostsFile {folder}/known\n"
            "GlobalKnownHostsFile /dev/null\nKexAlgorithms curve25519-sha256\n"
        )
        (folder / "sshd_config").write_text(
            f"ListenAddress 127.0.0.1:{self.port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\n"
            "UsePAM no\nStrictModes no\nPasswordAuthentication no\nPidFile none\nAcceptEnv RIG_HOME\n"
            f'ForceCommand HOME="${{RIG_HOME:-{folder}}}" sh -c "$SSH_ORIGINAL_COMMAND"\n'
        )

    def start(self):
        with suppress(PermissionError):  # only root's sshd wants it
            Path("/run/sshd").mkdir(exist_ok=True)
        self.spawn([shutil.which("sshd"), "-D", "-f", self.folder / "sshd_config"])
        wait_for(self._answers)

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True

    def give_home(self, host, home):
        self.config.write_text(f"Host {host}\nSetEnv RIG_HOME={home}\nHost *\n{self.config.read_text()}")
