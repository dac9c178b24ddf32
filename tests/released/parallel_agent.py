"""Several threads that read and write the same records, with whatever timing SEED gives them."""

import os
import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.error import HTTPError
from urllib.request import Request, urlopen

dice = random.Random(sys.argv[1])


def call(line):
    method, path, *body = line.split(" ", 2)
    time.sleep(dice.random() / 50)
    request = Request(os.environ["API_BASE_URL"] + path, "".join(body).encode() or None, method=method)
    request.add_header("Content-Type", "application/json")
    try:
        return urlopen(request).read().decode()
    except HTTPError as error:
        return error.read().decode()


ROUNDS = [
    ["GET /bills/1", "GET /bills/2", "GET /bills"],
    ["POST /bills/1/pay", "POST /bills/2/pay", "GET /bills?status=paid", 'POST /bills {"note": "x"}'],
    ['POST /bills {"note": "y"}', 'POST /bills {"note": "z"}', 'PATCH /bills/1 {"note": "n"}', "GET /bills/1"],
    ["GET /bills"],
]
with ThreadPoolExecutor(4) as pool:
    for lines in ROUNDS:
        print(*pool.map(call, lines), sep="\n")
