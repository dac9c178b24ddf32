"""vcrpy has no server, so it replays in this process. Arguments: how many recordings, and seconds. Prints the rate."""

import json
import random
import sys
import time
import urllib.request
from pathlib import Path
from tempfile import TemporaryDirectory

import vcr
import workload

URL = "http://127.0.0.1" + workload.PATH  # never dialled: the record mode is `none`


def main(count: int, seconds: float) -> None:
    made, dice = workload.recordings(count), random.Random(0)
    headers = {name: [value] for name, value in workload.HEADERS.items()}
    interactions = [
        {
            "request": {"method": "POST", "uri": URL, "headers": headers, "body": each.body},
            "response": {
                "status": {"code": 200, "message": "OK"},
                "headers": {"Content-Type": ["application/json"]},
                "body": {"string": json.dumps(each.reply)},
            },
        }
        for each in made
    ]
    options = {"serializer": "json", "record_mode": "none", "match_on": ["method", "uri", "body"]}
    with TemporaryDirectory() as folder:
        (file := Path(folder, "cassette.json")).write_text(json.dumps({"version": 1, "interactions": interactions}))
        with vcr.use_cassette(str(file), allow_playback_repeats=True, **options):
            started, done = time.monotonic(), 0
            while done < 5 or time.monotonic() - started < seconds:
                each = dice.choice(made)
                request = urllib.request.Request(URL, workload.reordered(each.request, dice).encode(), workload.HEADERS)
                assert json.load(urllib.request.urlopen(request)) == each.reply
                done += 1
            print(done / (time.monotonic() - started))


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
