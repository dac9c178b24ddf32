"""Gitea on SQLite, with the issues of two repositories."""

import os
import random
import shutil
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from benchmarks.worlds.services.gitea_agent import LABELS, PEOPLE, REPOSITORIES, Maintainer
from benchmarks.worlds.services.service import Json, Reset, Service
from tests.support.side_by_side.episodes import Client, links
from tests.support.side_by_side.renaming import TIME, Generated

# Caches and the search index are off, so that the database is the whole state. Nothing calls out.
SETTINGS = """\
RUN_MODE = prod
WORK_PATH = {folder}
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
PATH = {folder}/live.sqlite
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 10000
[security]
INSTALL_LOCK = true
[cache]
ITEM_TTL = -1
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[cron]
ENABLED = false
[cron.update_checker]
ENABLED = false
[picture]
DISABLE_GRAVATAR = true
ENABLE_FEDERATED_AVATAR = false
[actions]
ENABLED = false
[log]
LEVEL = Warn
"""
# Seeding takes seconds. These spread its times over months, as in a real project.
AGEING = """
UPDATE issue SET created_unix = 1704067200 + id * 90001, updated_unix = 1711000000 + id * 37 % 61 * 70001;
UPDATE issue SET closed_unix = updated_unix WHERE is_closed;
UPDATE comment SET created_unix = 1709000000 + id * 3001, updated_unix = 1709000000 + id * 3001;
"""
TABLES = {"number": "issue", "issue_url": "comment", "color": "label", "due_on": "milestone"}  # by a telling field


def kind(record: Json, key: str) -> str | None:
    if key == "id":
        return next((table for field, table in TABLES.items() if field in record), None)
    if key == "number":
        return f"issue of {record['repository']['name']}"
    return TIME if key.endswith("_at") else "label" if key == "labels" else None


def copy_database(source: Path, target: Path) -> None:
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)


class Gitea(Service):
    name, agent = "gitea", Maintainer
    generated = Generated(
        kind,
        (
            (r"/acme/(?P<repository>\w+)/issues/(?P<id>\d+)", "issue of {repository}"),
            (r"(/issues/comments/|#issuecomment-)(?P<id>\d+)", "comment"),
            (r"/labels/(?P<id>\d+)", "label"),
        ),
    )

    def __init__(self, folder: Path, port: int) -> None:
        super().__init__(folder, port)
        self.live, self.start, self.token_file = folder / "live.sqlite", folder / "start.sqlite", folder / "token"
        if not self.token_file.exists():
            self.install()
        self.token = self.token_file.read_text().strip()
        self.headers = {"Authorization": f"token {self.token}"}

    def spawn(self, *arguments: str, **options: Any) -> subprocess.Popen[str]:
        binary = shutil.which(os.environ.get("GITEA", "gitea"))
        if not binary:
            sys.exit("Gitea was not found. Put it on the PATH, or name it in GITEA. conda-forge has it.")
        env = {"PATH": f"{Path(binary).parent}{os.pathsep}{os.environ['PATH']}", "HOME": str(self.folder)}
        command = [binary, "--config", str(self.folder / "app.ini"), *arguments]
        return subprocess.Popen(command, cwd=self.folder, env=env, text=True, **options)

    def command(self, *arguments: str) -> str:
        process = self.spawn(*arguments, stdout=subprocess.PIPE)
        output = process.communicate()[0]
        if process.returncode:
            sys.exit(f"gitea {arguments[0]} failed:\n{output}")
        return output

    def install(self) -> None:
        (self.folder / "app.ini").write_text(SETTINGS.format(folder=self.folder, port=self.port))
        self.command("migrate")
        for name in PEOPLE:
            account = ["--username", name, "--email", f"{name}@example.com", "--random-password"]
            self.command("admin", "user", "create", *account, "--must-change-password=false")
        token = self.command("admin", "user", "generate-access-token", "-u", PEOPLE[0], "--scopes", "all", "--raw")
        self.token_file.write_text(token.split()[-1])

    @contextmanager
    def running(self) -> Iterator[Reset]:
        with (self.folder / "log").open("w") as log, self.spawn("web", stdout=log, stderr=log) as server:
            try:
                api = Client(self.origin, headers=self.headers)
                while not api.steps:
                    if server.poll() is not None:
                        sys.exit(f"gitea stopped; see {log.name}")
                    time.sleep(0.1)
                    with suppress(ConnectionError):
                        api("GET /api/v1/version")
                if not self.start.exists():
                    self.seed(api)
                copy_database(self.start, self.live)
                yield lambda: copy_database(self.start, self.live)
            finally:
                server.terminate()

    def seed(self, api: Client) -> None:
        dice = random.Random(1)

        def send(route: str, **body: Any) -> Any:
            answer = api(route.replace(" ", " /api/v1"), body=body)
            assert answer.ok, (route, answer)
            return answer.body

        send("POST /orgs", username="acme")
        for name, size in zip(REPOSITORIES, (36, 14), strict=True):
            send("POST /orgs/acme/repos", name=name, description=f"The {name}")
            path = f"/repos/acme/{name}"
            for person in PEOPLE[1:]:
                send(f"PUT {path}/collaborators/{person}", permission="write")
            labels = [
                send(f"POST {path}/labels", name=each, color=f"#{dice.getrandbits(24):06x}")["id"] for each in LABELS
            ]
            milestones = [send(f"POST {path}/milestones", title=title)["id"] for title in ("v1.0", "v1.1")]
            for number in range(1, size + 1):
                send(
                    f"POST {path}/issues",
                    title=f"{dice.choice(['Login', 'Search', 'Checkout', 'Export', 'Upload'])} "
                    + dice.choice(["crashes on save", "is slow", "needs docs", "shows wrong total", "times out"]),
                    body=dice.choice(["Seen on mobile.", "Since the last release.", "Happens after login.", ""]),
                    labels=dice.sample(labels, dice.randint(0, 2)),
                    milestone=dice.choice([0, 0, *milestones]),
                    assignees=dice.sample(PEOPLE, dice.randint(0, 1)),
                    closed=dice.random() < 0.3,
                )
                for _ in range(dice.choice([0, 0, 1, 2])):
                    send(
                        f"POST {path}/issues/{number}/comments", body=dice.choice(["Same here.", "On it.", "Any logs?"])
                    )
        time.sleep(3)  # for its queues, and so that no later time equals one of these
        copy_database(self.live, self.start)
        with closing(sqlite3.connect(self.start)) as database:
            database.executescript(AGEING)

    def starting_data(self, api: Client) -> Any:
        for name in REPOSITORIES:
            for path in ("", "/issues", "/issues/comments", "/labels", "/milestones", "/assignees"):
                answer = api(f"GET /api/v1/repos/acme/{name}{path}", query={"state": "all", "page": 1, "limit": 50})
                while following := links(answer.headers.get("link", "")).get("next"):
                    answer = api.follow(following)
        return [step.answer.body for step in api.steps]
