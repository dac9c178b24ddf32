"""Recordings that fit a rule which the service does not have. The world must miss where the two would differ."""

from tests.worlds.test_styles import MISS, Service, compare


class Albums(Service):
    """A photo does not say which album it is in."""

    start = [({"id": n, "caption": f"view {n}"}, n % 3 + 1) for n in range(1, 19)]

    def handle(self, method, path, query, body):
        if method == "POST":
            self.data.append((photo := {"id": len(self.data) + 1, "caption": body["caption"]}, 1))
            return 201, photo
        return 200, [photo for photo, album in self.data if path[0] == "photos" or str(album) == path[1]]


def test_a_whole_table_does_not_say_which_records_are_below_a_parent(retape, upstream):
    def add(caption):
        return "POST /photos", {"caption": caption}

    recorded = [["GET /photos", "GET /albums/1/photos", "GET /albums/2/photos"], [add("sea"), add("sky"), add("hill")]]
    new = [["GET /albums/2/photos", MISS, "GET /albums/3/photos"], [add("lake"), MISS, "GET /albums/1/photos"]]
    compare(retape, upstream, Albums(), recorded, new)


def test_the_lists_below_some_parents_do_not_show_that_another_is_empty(retape, upstream):
    class Crowded(Albums):
        start = [({"id": n, "caption": f"view {n}"}, n % 3 + 1) for n in range(1, 28)]

    recorded = [["GET /albums/1/photos", "GET /albums/2/photos"]]
    compare(retape, upstream, Crowded(), recorded, [["GET /albums/1/photos", MISS, "GET /albums/3/photos"]])


class Tasks(Service):
    start = {
        n: {"id": n, "team": ("red", "blue")[n % 2], "size": n * 3, "status": "held" if n == 1 else "open"}
        for n in range(1, 9)
    }

    def handle(self, method, path, query, body):
        if not path[1:]:
            found = [each for each in self.data.values() if query.get("team") in (None, each["team"])]
            return 200, found[::-3] if "pick" in query else found
        if (task := self.data.get(int(path[1]))) is None:
            return 404, {"error": "not found"}
        if method == "DELETE":
            del self.data[task["id"]]
            return 200, {}
        task |= {"status": "done"} if path[2:] else body
        return 200, task


def resize(id, size):
    return f"PATCH /tasks/{id}", {"size": size}


TASKS = [
    ["GET /tasks", "GET /tasks?team=red", "GET /tasks?team=blue", "GET /tasks/2", "GET /tasks/77"],
    [resize(2, 5), resize(3, 7), ("PATCH /tasks/4", {"team": "blue"}), ("PATCH /tasks/5", {"team": "red"})],
    ["DELETE /tasks/2", "DELETE /tasks/3", "GET /tasks/2", "GET /tasks"],
    ["POST /tasks/2/finish", "POST /tasks/3/finish", "GET /tasks"],
]


def test_a_missed_write_leaves_known_what_it_cannot_have_changed(retape, upstream):
    new = [
        [MISS, resize(3, -4), "GET /tasks?team=red", MISS, "GET /tasks?team=blue"],
        [MISS, "DELETE /tasks/1", "GET /tasks?team=red", MISS, "GET /tasks?team=blue"],
        [MISS, "POST /tasks/90/finish", "GET /tasks", "GET /tasks/90"],
    ]
    compare(retape, upstream, Tasks(), TASKS, new)


def test_a_recorded_page_is_not_served_after_a_write_to_its_table(retape, upstream):
    picked = "GET /tasks?pick=some"
    recorded = [*TASKS, [picked], [resize(3, 8), picked], [resize(4, 9), picked]]
    compare(retape, upstream, Tasks(), recorded, [[picked], [resize(5, 6), MISS, picked]])
