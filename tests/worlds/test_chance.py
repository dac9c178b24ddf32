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


def test_a_deleted_record_is_a_miss_until_a_recording_reads_one(retape, upstream):
    recorded = [TASKS[0], ["DELETE /tasks/2", "DELETE /tasks/3", "GET /tasks"]]
    new = [["DELETE /tasks/4", "GET /tasks", "GET /tasks/90", MISS, "GET /tasks/4"]]
    compare(retape, upstream, Tasks(), recorded, new)


class Rooms(Service):
    start = {
        n: {"id": n, "archived": n in (1, 2), "locked": n in (2, 3), "joined": n % 2 == 0, "members": n + 1}
        for n in range(1, 11)
    }

    def handle(self, method, path, query, body):
        if not path[1:]:
            return 200, [
                each for each in self.data.values() if query.get("exclude_locked") != "true" or not each["locked"]
            ]
        room = self.data[int(path[1])]
        for flaw in ("archived", "locked", "pinned") if path[2:] else ():
            if room.get(flaw):
                return 409, {"error": f"the room is {flaw}"}
        if path[2:] == ["join"]:
            room |= {"members": room["members"] + (not room["joined"]), "joined": True}
        room |= {"pinned": "top"} if path[2:] == ["pin"] else {}
        return 200, room


ROOMS = ["GET /rooms", "GET /rooms/4", "GET /rooms/5"]


def test_an_error_is_a_miss_if_another_may_come_first(retape, upstream):
    recorded = [ROOMS, [f"POST /rooms/{n}/join" for n in (3, 4, 5, 6, 7)]]
    compare(retape, upstream, Rooms(), recorded, [["POST /rooms/3/join", MISS, "POST /rooms/2/join"]])


def test_an_action_that_never_had_anything_to_do_may_change_its_record(retape, upstream):
    recorded = [ROOMS, ["POST /rooms/4/join", "POST /rooms/6/join"]]
    new = [["POST /rooms/8/join", MISS, "POST /rooms/5/join", MISS, "GET /rooms/5"]]
    compare(retape, upstream, Rooms(), recorded, new)


def test_an_action_that_adds_a_field_may_be_refused_the_second_time(retape, upstream):
    class Unshown(Rooms):
        def handle(self, method, path, query, body):
            status, answer = super().handle(method, path, query, body)
            return status, {} if path[2:] and status == 200 else answer

    recorded = [ROOMS, *([f"POST /rooms/{n}/pin", f"GET /rooms/{n}"] for n in (4, 5, 6))]
    compare(retape, upstream, Unshown(), recorded, [["POST /rooms/7/pin", MISS, "POST /rooms/7/pin"]])


def test_a_flag_that_was_only_ever_true_says_nothing_of_false(retape, upstream):
    recorded = [[*ROOMS, "GET /rooms?exclude_locked=true"]]
    compare(retape, upstream, Rooms(), recorded, [[MISS, "GET /rooms?exclude_locked=false"]])


class Charges(Service):
    start = {n: {"id": n, "amount": n * 100, "returned": 0} for n in range(3, 12)}

    def handle(self, method, path, query, body):
        if method == "GET":
            return 200, self.data[int(path[1])] if path[1:] else list(self.data.values())
        charge = self.data[int(path[1])]
        if not (left := charge["amount"] - charge["returned"]):
            return 400, {"error": "nothing is left"}
        if body["amount"] > left:
            return 400, {"error": "the amount is too large"}
        charge["returned"] += body["amount"]
        return 200, charge


def test_an_error_at_the_limit_of_a_total_is_not_given_below_it(retape, upstream):
    def refund(id, amount):
        return f"POST /charges/{id}/refund", {"amount": amount}

    recorded = [
        ["GET /charges", "GET /charges/3", "GET /charges/4"],
        [refund(4, 100), refund(4, 70), refund(6, 250), refund(6, 350), refund(6, 30), refund(7, 90)],
    ]
    new = [[refund(8, 500), refund(8, 300), refund(8, 40)], [refund(9, 600), MISS, refund(9, 400)]]
    compare(retape, upstream, Charges(), recorded, new)


class Orders(Service):
    start = {
        n: {"id": n, "status": "sent", "lines": [{"line_id": f"L{n}a"}, {"line_id": f"L{n}b"}]} for n in range(1, 9)
    }

    def handle(self, method, path, query, body):
        if method == "GET":
            return 200, self.data[int(path[1])] if path[1:] else list(self.data.values())
        order = self.data[int(path[1])]
        flaws = {name: "is required" for name in ("reason", "contact") if not body.get(name)}
        flaws |= {} if {"line_id": body.get("line_id")} in order["lines"] else {"line_id": "is not in the order"}
        if flaws:
            return 400, {"errors": flaws}
        order["status"] = "returned"
        return 200, order


def send_back(id, line, reason="broken", contact="ada"):
    return f"POST /orders/{id}/return", {"line_id": line, "reason": reason, "contact": contact}


RETURNS = [["GET /orders", "GET /orders/1", "GET /orders/2"], [send_back(n, f"L{n}a") for n in (1, 2, 3)]]


def test_an_input_that_always_named_a_part_of_its_record_must_do_so(retape, upstream):
    compare(retape, upstream, Orders(), RETURNS, [[send_back(4, "L4b"), MISS, send_back(5, "L6a")]])


def test_an_error_for_two_flaws_is_no_answer_to_one(retape, upstream):
    recorded = [*RETURNS, [send_back(4, "L4a", reason="", contact=""), send_back(4, "L4a", contact="")]]
    new = [[send_back(5, "L5a", contact="")], [MISS, send_back(5, "L5a", reason="")]]
    compare(retape, upstream, Orders(), recorded, new)


def test_a_probe_makes_up_no_value_for_an_id_that_no_record_stores(retape, upstream):
    service = Orders()
    compare(retape, upstream, service, RETURNS, [])
    service.reset()
    staging = upstream(service)

    retape.ok("world", "probe", "world.yaml", "-u", f"api={staging.url}", "--writes", "--budget", "60")

    sent = {each.json.get("line_id") for each in staging.received if each.method == "POST"}
    assert sent - {None, ""}
    assert sent <= {None, "", "L1a", "L2a", "L3a"}


def test_a_count_that_two_records_reach_is_no_constant(retape, upstream):
    class Even(Rooms):
        start = {n: room | {"members": 4 + (n > 7)} for n, room in Rooms.start.items()}

    recorded = [ROOMS, ["POST /rooms/5/join", "POST /rooms/7/join"], ["POST /rooms/8/join", "POST /rooms/10/join"]]
    compare(retape, upstream, Even(), recorded, [["POST /rooms/9/join"]])


class Notes(Service):
    start = [{"id": n, "text": f"note {n}"} for n in range(1, 22)]

    def handle(self, method, path, query, body):
        size, page = min(int(query.get("per_page", 5)), 20), int(query.get("page", 1))
        return 200, self.data[(page - 1) * size : page * size]


def test_a_later_page_is_a_miss_if_its_size_may_be_cut(retape, upstream):
    recorded = [[f"GET /notes?page={n}" for n in range(1, 7)], [f"GET /notes?per_page=20&page={n}" for n in (1, 2, 3)]]
    new = [["GET /notes?per_page=15&page=2", MISS, "GET /notes?per_page=50&page=2"]]
    compare(retape, upstream, Notes(), recorded, new)


def test_records_that_were_refused_share_no_reason_in_their_cities(retape, upstream):
    class Trips(Service):
        cities = ["Oslo", "Lyon", "Kyiv", "Rome", "Graz", "Bern", "Cork"]
        start = {n: {"id": n, "city": city, "bags": 0} for n, city in enumerate(cities, 1)}

        def handle(self, method, path, query, body):
            if method == "GET":
                return 200, self.data[int(path[1])] if path[1:] else list(self.data.values())
            if body["bags"] % 2:
                return 400, {"error": "not in pairs"}
            self.data[int(path[1])] |= body
            return 200, self.data[int(path[1])]

    def pack(id, bags):
        return f"PATCH /trips/{id}", {"bags": bags}

    recorded = [["GET /trips", "GET /trips/1"], [pack(1, 2), pack(2, 8), pack(3, 3), pack(4, 5), pack(5, 7)]]
    compare(retape, upstream, Trips(), recorded, [[MISS, pack(3, 4)]])
