"""An agent that triages one repository's issues."""

from benchmarks.worlds.services.service import Json
from tests.support.side_by_side.episodes import Agent, Answer, Client, links

PEOPLE = ["ada", "bruno", "chen"]
REPOSITORIES = ["shop", "website"]
LABELS = ["bug", "feature", "docs", "urgent"]


class Maintainer(Agent):
    moves = {"browse": 24, "read": 12, "read_comments": 8, "look_around": 8, "create": 10, "edit": 7}
    moves |= {"close_or_reopen": 8, "comment": 10, "change_comment": 4, "label": 6, "create_label": 2, "delete": 2}

    def __init__(self, api: Client, seed: str) -> None:
        super().__init__(api, seed)
        self.repository = REPOSITORIES[self.chance(0.3)]
        self.issues: dict[int, Json] = {}
        self.comments: dict[int, int] = {}  # each one's issue
        self.labels: list[int] = []

    def call(self, route: str, *values: object, **options: object) -> Answer:
        method, _, path = route.partition(" ")
        return self.api(f"{method} /api/v1/repos/acme/{{}}{path}", self.repository, *values, **options)

    def target(self) -> int:
        if not self.issues:
            self.browse()
        return self.pick(self.issues) if self.issues and self.chance(0.93) else self.dice.randint(200, 999)

    def browse(self) -> None:
        filters = {
            "state": self.pick(["open", "closed", "all", "all"]),
            "labels": self.pick(LABELS),
            "q": self.search_word(
                [each["title"] for each in self.issues.values()], ["login", "slow", "crash", "payment"]
            ),
            **self.pick(
                [{"milestones": self.pick(["v1.0", "v1.1"])}, {"assigned_by": self.pick(PEOPLE)}, {"type": "issues"}]
            ),
        }
        query = self.some(filters) | ({"limit": self.pick([5, 10, 10, 50])} if self.chance(0.6) else {})
        answer = self.call("GET /issues", query=query | ({"page": self.pick([1, 1, 2])} if self.chance(0.2) else {}))
        for left in (2, 1, 0):
            self.issues |= {issue["number"]: issue for issue in answer.body}
            following = links(answer.headers.get("link", "")).get("next")
            if not (left and following and self.chance(0.5)):
                return
            answer = self.api.follow(following)

    def read(self) -> None:
        self.call("GET /issues/{}", self.target())

    def read_comments(self, number: int = 0) -> None:
        number = number or self.target()
        if (answer := self.call("GET /issues/{}/comments", number)).ok:
            self.comments |= {comment["id"]: number for comment in answer.body}

    def read_labels(self) -> None:
        self.labels = [label["id"] for label in self.call("GET /labels").body]

    def look_around(self) -> None:
        match self.dice.randrange(5):
            case 0:
                self.call("GET")
            case 1:
                self.call("GET /milestones")
            case 2:
                query = self.some({"q": self.pick(["shop", "web", "api"]), "sort": self.pick(["alpha", "id"])}, 1)
                self.api("GET /api/v1/repos/search", query=query | self.some({"order": "desc"}, 0, 1))
            case _:
                self.read_labels()

    def check(self, answer: Answer, number: int) -> None:
        if answer.ok and self.chance(0.4):
            self.call("GET /issues/{}", number)
        elif answer.ok and self.chance(0.35):
            self.browse()

    def text(self) -> Json:
        title = f"{self.pick(['Login', 'Invoice', 'Cart'])} {self.pick(['is slow', 'fails on retry', 'has a typo'])}"
        return {"title": title, "body": self.pick(["Reported by a customer.", "Steps to follow.", "Seen on staging."])}

    def create(self) -> None:
        extras = {"assignees": [self.pick(PEOPLE)]} | ({"labels": [self.pick(self.labels)]} if self.labels else {})
        body = self.text() | self.some(extras, 0, 1)
        if self.chance(0.12):
            body |= self.pick([{"title": ""}, {"assignees": ["nobody"]}, {"labels": ["bug"]}])
        if (answer := self.call("POST /issues", body=body)).ok:
            self.issues[answer.body["number"]] = answer.body
            self.check(answer, answer.body["number"])

    def edit(self) -> None:
        number, body = self.target(), self.some(self.text() | {"assignees": [self.pick(PEOPLE)]}, 1, 1)
        self.check(self.call("PATCH /issues/{}", number, body=body), number)

    def close_or_reopen(self) -> None:
        number = self.target()
        state = "open" if self.issues.get(number, {}).get("state") == "closed" else "closed"
        if (answer := self.call("PATCH /issues/{}", number, body={"state": state})).ok:
            self.issues[number] = answer.body
        self.check(answer, number)

    def comment(self) -> None:
        number, text = self.target(), self.pick(["Looking into it.", "Fixed in main.", "Can you add details?"])
        if (answer := self.call("POST /issues/{}/comments", number, body={"body": text * self.chance(0.92)})).ok:
            self.comments[answer.body["id"]] = number
        if answer.ok and self.chance(0.4):
            self.read_comments(number)
        else:
            self.check(answer, number)

    def change_comment(self) -> None:
        if not self.comments:
            self.read_comments()
            return
        number = self.comments[id := self.pick(self.comments)]
        if self.chance(0.5):
            self.call("PATCH /issues/comments/{}", id, body={"body": self.pick(["Never mind.", "See the changelog."])})
        else:
            self.call("DELETE /issues/comments/{}", id)
            del self.comments[id]
        if self.chance(0.5):
            self.read_comments(number)

    def label(self) -> None:
        number = self.target()
        if not self.labels:
            self.read_labels()
        self.check(self.call("POST /issues/{}/labels", number, body={"labels": [self.pick(self.labels)]}), number)

    def create_label(self) -> None:
        color = self.pick(["#00aabb", "#ee0701", "#fbca04", "red"])
        self.call("POST /labels", body={"name": self.pick(["triage", "wontfix", "security"]), "color": color})
        if self.chance(0.5):
            self.read_labels()

    def delete(self) -> None:
        self.issues.pop(number := self.target(), None)
        self.check(self.call("DELETE /issues/{}", number), number)
