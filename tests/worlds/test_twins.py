"""Two projects whose names stay spelt out in their routes."""

from tests.worlds.test_styles import MISS, Service, compare


class Projects(Service):
    """Unless it is `lenient`, a project refuses an empty title."""

    lenient = ()
    start = {
        name: [
            {"id": first + n, "title": f"{name} {word}", "state": "open", "project": {"name": name}}
            for n, word in enumerate(("one", "two", "three", "four"))
        ]
        for name, first in (("api", 1), ("web", 11))
    }

    def handle(self, method, path, query, body):
        issues = self.data[path[1]]
        if not path[3:]:
            return 200, issues
        issue = next((each for each in issues if each["id"] == int(path[3])), None)
        if issue is None:
            return 404, {"error": "not found"}
        if body.get("title") == "" and path[1] not in self.lenient:
            return 422, {"error": "title is required"}
        issue.update(body)
        return 200, issue


def patch(project, number, **fields):
    return f"PATCH /projects/{project}/issues/{number}", fields


READS = [
    f"GET /projects/{name}/issues{rest}"
    for name, ids in (("api", "123"), ("web", (11, 12, 13)))
    for rest in ("", *(f"/{n}" for n in ids))
]
BUSY = [
    [
        patch("api", 1, title="red"),
        patch("api", 2, state="closed"),
        patch("api", 3, title=""),
        "GET /projects/api/issues",
    ],
    [patch("api", 4, title="blue"), patch("api", 1, state="closed"), patch("api", 77, title="pink")],
]


def test_what_one_project_shows_of_a_route_holds_for_the_other(retape, upstream):
    recorded = [READS, *BUSY, [patch("web", 11, title="green")]]
    new = [[patch("web", 12, state="closed"), patch("web", 13, title=""), patch("web", 88, title="grey"), *READS[-3:]]]
    compare(retape, upstream, Projects(), recorded, new)


def test_a_project_that_accepts_what_the_other_refuses_keeps_its_own_rules(retape, upstream):
    service = Projects()
    service.lenient = ("web",)
    recorded = [READS, *BUSY, [patch("web", 11, title="green"), patch("web", 12, title="")]]
    new = [[patch("web", 13, title=""), patch("api", 1, title=""), *READS], [MISS, patch("web", 12, state="closed")]]
    compare(retape, upstream, service, recorded, new)
