"""Asks for each URL with each client that ignores the proxy variables, and swallows every error."""

import _socket
import asyncio
import http.client
import socket
import ssl
import subprocess
import sys
from urllib.parse import urlsplit

import aiohttp
import httpx
import urllib3
import uvloop


def without_dns(host, *rest, look_up=_socket.getaddrinfo):
    if str(host).strip("b'").endswith(".invalid"):
        raise socket.gaierror(socket.EAI_NONAME, "there is no DNS in this test")
    return look_up(host, *rest)


def own_roots():
    return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # it trusts nobody, whatever the variables say


async def ask_aiohttp(url):
    async with aiohttp.ClientSession() as session, session.get(url) as response:
        return await response.text()


async def ask_httpx(url):
    async with httpx.AsyncClient(trust_env=False, verify=own_roots()) as client:
        return (await client.get(url)).text


def with_http_client(url):
    parts = urlsplit(url)
    connection = (http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection)(parts.netloc)
    connection.request("GET", parts.path)
    return connection.getresponse().read().decode()


def with_socket(url):
    parts = urlsplit(url)
    plain = socket.socket()
    with own_roots().wrap_socket(plain, server_hostname=parts.hostname) if parts.scheme == "https" else plain as raw:
        raw.connect((parts.hostname, parts.port or 443))
        raw.sendall(f"GET {parts.path} HTTP/1.1\r\nHost: {parts.netloc}\r\nConnection: close\r\n\r\n".encode())
        return raw.makefile().read().partition("\n\n")[2]


def with_child(url):
    code = f"import urllib.request as u; print(u.build_opener(u.ProxyHandler({{}})).open('{url}').read().decode())"
    if ".invalid" in url:  # the child would ask the real DNS
        code = (
            "import _socket as s; f = s.getaddrinfo\ns.getaddrinfo = lambda h, *a: f(h, *a[:4], s.AI_NUMERICHOST)\n"
            + code
        )
    environ = {b"PYTHONPATH": b"elsewhere"}  # and none of the run's variables
    return subprocess.check_output([sys.executable, "-c", code], env=environ, text=True).strip()


CLIENTS = {
    "aiohttp": lambda url: asyncio.run(ask_aiohttp(url)),
    "aiohttp-uvloop": lambda url: uvloop.run(ask_aiohttp(url)),
    "httpx": lambda url: httpx.Client(trust_env=False, verify=own_roots()).get(url).text,
    "httpx-asyncio": lambda url: asyncio.run(ask_httpx(url)),
    "httpx-uvloop": lambda url: uvloop.run(ask_httpx(url)),
    "urllib3": lambda url: urllib3.PoolManager(retries=False).request("GET", url).data.decode(),
    "http.client": with_http_client,
    "socket": with_socket,
    "child": with_child,
}

if __name__ == "__main__":
    _socket.getaddrinfo = without_dns
    for base in sys.argv[1:]:
        for name, ask in CLIENTS.items():
            try:
                print(ask(f"{base}/{name}"))
            except Exception as error:
                print("failed")
                print(name, repr(error), file=sys.stderr)
