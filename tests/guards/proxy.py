"""Real Caddy on loopback, running deploy/Caddyfile with only its addresses changed."""

import json
import shutil
import socket
import struct
import subprocess
from contextlib import contextmanager
from pathlib import Path
from socketserver import BaseRequestHandler, UDPServer
from threading import Thread

import httpx

from tests.servers import Process

CADDYFILE = Path(__file__).parents[2] / "deploy" / "Caddyfile"
_TYPE_A = b"\0\1"


@contextmanager
def name_server(addresses):
    """Stands in for Docker's DNS: any name has these IPv4 addresses. Yields its own address."""

    class Answer(BaseRequestHandler):
        def handle(self):
            query, channel = self.request
            question = query[12 : query.index(0, 12) + 5]
            found = addresses if question[-4:-2] == _TYPE_A else []
            head = query[:2] + struct.pack("!5H", 0x8580, 1, len(found), 0, 0)
            record = struct.pack("!3HIH", 0xC00C, 1, 1, 60, 4)
            records = b"".join(record + socket.inet_aton(address) for address in found)
            channel.sendto(head + question + records, self.client_address)

    with UDPServer(("127.0.0.1", 0), Answer) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield "{}:{}".format(*server.server_address)
        server.shutdown()


class Caddy(Process):
    def __init__(self, folder, resolver, replica_port):
        super().__init__(folder)
        self.program = shutil.which("caddy")
        assert self.program, "caddy is not on PATH: `make test` installs it"
        self.environment |= dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME"), str(self.folder))
        self.url = f"http://127.0.0.1:{self.port}"
        adapt = [self.program, "adapt", "--config", CADDYFILE]
        config = json.loads(subprocess.check_output(adapt, env=self.environment))
        (server,) = config["apps"]["http"]["servers"].values()
        server["listen"] = [f"127.0.0.1:{self.port}"]
        upstreams = server["routes"][0]["handle"][0]["dynamic_upstreams"]
        upstreams |= {"port": str(replica_port), "resolver": {"addresses": [resolver]}}
        (self.folder / "caddy.json").write_text(json.dumps(config))

    def command(self):
        return [self.program, "run", "--config", "caddy.json"]

    def answers(self):
        try:
            return httpx.get(f"{self.url}/readyz").is_success
        except httpx.TransportError:
            return False
