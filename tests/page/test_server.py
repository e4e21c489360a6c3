"""Whom the page's server answers, and what other commands know of it."""

import http.client
import re
import subprocess
import sys

import psutil
import pytest
from helpers.browser import serving

from datafree.cli import main
from datafree.support.provenance import PACKAGE


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("page")) as server:
        yield server


def response(server, method="GET", path="/", **headers):
    connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
    headers = {k.replace("_", "-"): v.format(port=server.port) for k, v in headers.items()}
    connection.request(method, path, headers=headers)
    with connection.getresponse() as answer:
        connection.close()
        return answer


def test_it_listens_on_loopback_only(server):
    assert response(server).status == 200
    process = psutil.Process(server.process.pid)
    sockets = [each for own in [process, *process.children(True)] for each in own.net_connections()]
    listening = [tuple(each.laddr) for each in sockets if each.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", server.port)]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:{port}"}, 200),
        ({"Origin": "http://127.0.0.1:{port}", "Sec_Fetch_Site": "same-origin"}, 200),
        ({"Host": "example.org:{port}"}, 403),
        ({"Host": "127.0.0.1.example.org:{port}"}, 403),
        ({"Origin": "http://example.org"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site"}, 403),
        ({"Content_Length": "60000000"}, 413),
        ({"Transfer_Encoding": "chunked"}, 413),
    ],
    ids=str,
)
def test_it_answers_only_its_own_page(server, headers, status):
    assert response(server, **headers).status == status


def test_the_browser_is_told_to_call_no_other_site(server):
    policy = response(server).getheader("Content-Security-Policy")
    assert "default-src 'self'" in policy
    assert "frame-ancestors 'none'" in policy


def test_a_port_that_is_taken_is_named(server, capsys):
    assert main(["serve", "--port", str(server.port), "--no-browser"]) == 2
    assert f"--port: cannot listen on {server.port}: Address already" in capsys.readouterr().err


def test_a_temporary_folder_that_is_too_long_for_a_socket_is_named_or_avoided(tmp_path):
    (folder := tmp_path / ("long" * 30)).mkdir()
    with serving(tmp_path, TMPDIR=str(folder)) as server:  # Later Pythons take another folder.
        assert server.address.startswith("http") or server.process.wait(60) == 2


def test_no_other_command_loads_the_page():
    outside = set(PACKAGE.rglob("*.py")) - set(PACKAGE.glob("page/*.py"))
    use = re.compile(r"datafree\.page\b|nicegui|uvicorn|fastapi")
    assert [path.name for path in outside if use.search(path.read_text("utf-8"))] == ["cli.py"]
    loaded = "import sys, datafree.cli; datafree.cli._parser(); print(*sys.modules)"
    assert not use.search(subprocess.check_output([sys.executable, "-c", loaded], text=True))
