"""A proxy that ends TLS, as hosted services have, sends larger records than PostgreSQL does.

libpq 17.0 leaves the end of such a record unread, and 18.7 does not.
"""

import select
import shutil
import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from pactive_core.ledger.postgres.address import Address
from pactive_core.ledger.postgres.connection import Connection

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed"),
]

READY = b"Z\0\0\0\5I"


def serve_one(listener, tls, port):
    """Pass one connection on, and each of the server's answers in one write."""
    with listener.accept()[0] as plain, socket.create_connection(("127.0.0.1", port)) as server:
        plain.recv(8)
        plain.sendall(b"S")
        with tls.wrap_socket(plain, server_side=True) as client:
            answer = b""
            while True:
                if client in select.select([client, server], [], [])[0]:
                    if not (request := client.recv(1 << 20)):
                        return
                    server.sendall(request)
                elif not (more := server.recv(1 << 20)):
                    return
                elif (answer := answer + more).endswith(READY):
                    client.sendall(answer)
                    answer = b""


def test_an_answer_whose_end_is_in_a_large_record_is_read(postgres, database, tmp_path):
    key = tmp_path / "key.pem"
    new = [
        "openssl",
        "req",
        "-x509",
        "-nodes",
        "-subj",
        "/CN=test",
        "-newkey",
        "rsa:2048",
        "-keyout",
    ]
    subprocess.run([*new, key, "-out", tmp_path / "cert.pem"], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "cert.pem", key)
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor(1) as pool:
        listener.settimeout(60)
        pool.submit(serve_one, listener, tls, postgres.port)
        url = database.replace(f":{postgres.port}/", f":{listener.getsockname()[1]}/")
        with closing(Connection(Address(f"{url}?sslmode=require&gssencmode=disable"))) as ours:
            for count in range(1, 13):
                rows = "SELECT repeat('x', 6000) FROM generate_series(1, $1::integer)", count
                assert len(ours.run(rows)[0]) == count
