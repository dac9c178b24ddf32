"""The ceiling: an aiohttp server that only parses, hashes and answers. Arguments: a HAR file and a port."""

import asyncio
import sys
from hashlib import sha256
from pathlib import Path

import msgspec
import uvloop
from aiohttp import web

_encode = msgspec.json.Encoder(order="sorted").encode


def key(body: bytes | str) -> bytes:
    return sha256(_encode(msgspec.json.decode(body))).digest()


async def serve(har: Path, port: int) -> None:
    answers = {
        key(entry["request"]["postData"]["text"]): entry["response"]["content"]["text"].encode()
        for entry in msgspec.json.decode(har.read_bytes())["log"]["entries"]
    }

    async def answer(request: web.BaseRequest) -> web.Response:
        return web.Response(body=answers[key(await request.read())], content_type="application/json")

    server = web.Server(answer, access_log=None)
    await (await asyncio.get_running_loop().create_server(server, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    uvloop.run(serve(Path(sys.argv[1]), int(sys.argv[2])))
