"""A process with the libraries and kernels loaded, which forks to run each local job.

The paper is a hundred jobs, and most would take longer to import numba or Matplotlib than to do
their work. A job that finds no server, on a cluster or while this one loads, runs by itself.
"""

import gc
import json
import os
import socket
import socketserver
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name

from datafree.runs import job


class _Job(socketserver.StreamRequestHandler):
    """One job in a forked process. This is the other end of `job.hand_over`."""

    def handle(self) -> None:
        """Run one job that a job's own process has handed to this server, and send back its status.

        The request brings the job's command line, and its open log, which becomes our output.
        """
        _, [log], _, _ = socket.recv_fds(self.request, 1, 1)
        os.dup2(log, sys.stdout.fileno())
        os.dup2(log, sys.stderr.fileno())
        status = job.main(json.loads(self.rfile.readline()))
        sys.stdout.flush()
        self.wfile.write(bytes([status]))


class _Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    """A server on a Unix socket that forks for each job, and ends when its run does."""

    # Snakemake decides how many jobs run at once.
    max_children = request_queue_size = 4096
    block_on_close = False
    run_id: int

    def service_actions(self) -> None:
        """Collect finished jobs, and exit if the run that started this server is gone."""
        super().service_actions()
        if os.getppid() != self.run_id:
            sys.exit()  # The run was killed.


@contextmanager
def serving(preload: str, log: Path) -> Iterator[None]:
    """Within this block, run a server that forks for each local job, to save it slow imports.

    Only this user can reach the server.

    The server first calls `preload`, a `module:function`, and writes its own output to `log`.
    """
    log.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="datafree-") as private, log.open("w") as output:
        address = str(Path(private, "jobs"))
        command = [sys.executable, "-P", "-m", __name__, preload, address, str(os.getpid())]
        with subprocess.Popen(command, stdout=output, stderr=output) as server:
            os.environ[job.SERVER_VARIABLE] = address
            try:
                yield
            finally:
                del os.environ[job.SERVER_VARIABLE]
                server.terminate()


def _serve(preload: str, address: str, run_id: int) -> None:
    """Call `preload`, and then run jobs from the socket at `address` until the run ends."""
    job.prepare_process()
    resolve_name(preload)()
    # A child's collector would otherwise write to every shared page, and so copy it.
    gc.freeze()
    with _Server(address, _Job) as server:
        server.run_id = run_id
        server.serve_forever()


if __name__ == "__main__":
    _serve(sys.argv[1], sys.argv[2], int(sys.argv[3]))
