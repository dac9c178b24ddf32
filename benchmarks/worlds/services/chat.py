"""Team chat in the style of Slack: procedures in the path, errors with status 200, and messages named by their time."""

import string
from base64 import b64encode

from benchmarks.worlds.services.imitation import Imitation, Outcome, RefusedError
from benchmarks.worlds.services.service import Json
from tests.support.side_by_side.episodes import Agent, Client
from tests.support.side_by_side.renaming import CURSOR, TIME, Generated

CHANNELS = ["general", "random", "support", "sales", "design", "launch", "hiring"]
PEOPLE = ["ada", "bruno", "chen", "dara", "emil"]
TEXTS = ["Deploy is done", "Who is on call?", "Lunch at noon", "Please review", "Thanks all", "Ticket is closed"]
KINDS = {"ts": "ts", "timestamp": "ts", "created": TIME, "last_set": TIME, "cursor": CURSOR, "next_cursor": CURSOR}
BOT = "U0BOT00001"


class Bot(Agent):
    moves = {"browse": 14, "look_up": 14, "history": 22, "post": 14, "edit": 9, "pin": 5, "manage": 12}

    def __init__(self, api: Client, seed: str) -> None:
        super().__init__(api, seed)
        self.channels: list[str] = []
        self.messages: dict[tuple[str, str], str] = {}  # the author, by channel and time

    def pages(self, procedure: str, query: Json, field: str) -> list[Json]:
        found, query = [], query | ({"limit": self.pick([2, 3, 5, 100])} if self.chance(0.5) else {})
        for _ in range(3):
            page = self.api(f"GET /api/{procedure}", query=query).body
            found += page.get(field, [])
            query["cursor"] = page.get("response_metadata", {}).get("next_cursor")
            if not (query["cursor"] and self.chance(0.55)):
                break
        return found

    def browse(self) -> None:
        query = {"exclude_archived": self.chance(0.8)} if self.chance(0.5) else {}
        self.channels += [each["id"] for each in self.pages("conversations.list", query, "channels")]

    def channel(self) -> str:
        if not self.channels:
            self.browse()
        return self.pick(self.channels) if self.chance(0.94) else f"C{self.dice.getrandbits(36):09X}"

    def look_up(self) -> None:
        if self.chance(0.5):
            self.api("GET /api/conversations.info", query={"channel": self.channel()})
        elif self.messages:
            self.api("GET /api/users.info", query={"user": self.pick(self.messages.values())})
        else:
            self.pages("users.list", {}, "members")

    def history(self, channel: str = "") -> None:
        channel = channel or self.channel()
        found = self.pages("conversations.history", {"channel": channel}, "messages")
        self.messages |= {(channel, each["ts"]): each["user"] for each in found}

    def write(self, procedure: str, **body: str) -> Json:
        answer = self.api(f"POST /api/{procedure}", body=body).body
        if answer["ok"] and "channel" in body and self.chance(0.5):
            if procedure.startswith("conversations"):
                self.api("GET /api/conversations.info", query={"channel": body["channel"]})
            else:
                self.history(body["channel"])
        return answer

    def post(self) -> None:
        answer = self.write("chat.postMessage", channel=self.channel(), text=self.pick([*TEXTS, *TEXTS, ""]))
        if answer["ok"]:
            self.messages[answer["channel"], answer["ts"]] = BOT

    def edit(self) -> None:
        own = [each for each, user in self.messages.items() if user == BOT]
        if not self.messages:
            return self.history()
        channel, ts = self.pick(own if own and self.chance(0.8) else self.messages)
        if self.chance(0.6):
            self.write("chat.update", channel=channel, ts=ts, text=self.pick(TEXTS))
        else:
            self.write("chat.delete", channel=channel, ts=ts)
        return None

    def pin(self) -> None:
        if self.messages:
            channel, ts = self.pick(self.messages)
            self.write("pins.add", channel=channel, timestamp=ts)

    def manage(self) -> None:
        match self.pick(["create", "setTopic", "setTopic", "archive", "join"]):
            case "create":
                answer = self.write("conversations.create", name=self.pick(["ops", "legal", "events", "sales", "A B"]))
                self.channels += [answer["channel"]["id"]] if answer["ok"] else []
            case "setTopic":
                self.write("conversations.setTopic", channel=self.channel(), topic=self.pick(TEXTS))
            case verb:
                self.write(f"conversations.{verb}", channel=self.channel())


def refuse_if(condition: object, error: str) -> None:
    if condition:
        raise RefusedError(200, {"ok": False, "error": error})


class Chat(Imitation):
    name, agent = "chat", Bot
    generated = Generated(lambda _, key: KINDS.get(key), ((r"^(?P<id>C[0-9A-Z]{9})$", "channel"),))

    def _id(self, letter: str) -> str:
        return letter + self.code(string.ascii_uppercase + string.digits, 9)

    def _channel(self, name: str, created: int) -> Json:
        flags = {"is_archived": False, "is_general": name == "general", "is_member": True}
        topic = {"value": "", "creator": "", "last_set": 0}
        return {"id": self._id("C"), "name": name, "created": created, **flags, "num_members": 1, "topic": topic}

    def filled(self) -> Json:
        users = [{"id": self._id("U"), "name": name, "is_bot": False, "tz": "Europe/Oslo"} for name in PEOPLE]
        users.append({"id": BOT, "name": "assistant", "is_bot": True, "tz": "UTC"})
        channels, messages = [self._channel(name, 1_690_000_000 + n * 7777) for n, name in enumerate(CHANNELS)], {}
        for number, channel in enumerate(channels):
            channel |= {"is_archived": number == 5, "is_member": number not in (3, 6)}
            channel["num_members"] = self.dice.randint(2, 5)
            moments = sorted(self.dice.uniform(1.70e9, 1.71e9) for _ in range(self.dice.randint(2, 13)))
            messages[channel["id"]] = [
                self._message(self.dice.choice(users)["id"], self.dice.choice(TEXTS), moment) for moment in moments
            ]
        return {"users": users, "channels": channels, "messages": messages}

    @staticmethod
    def _message(user: str, text: str, moment: float) -> Json:
        return {"type": "message", "user": user, "text": text, "ts": f"{moment:.6f}"}

    @staticmethod
    def _find(records: list[Json], key: str, value: object, noun: str) -> Json:
        found = [each for each in records if each[key] == value]
        refuse_if(not found, f"{noun}_not_found")
        return found[0]

    @staticmethod
    def _page(field: str, records: list[Json], key: str, given: Json) -> Json:
        cursors = [b64encode(f"next:{each[key]}".encode()).decode() for each in records]
        refuse_if("cursor" in given and given["cursor"] not in cursors, "invalid_cursor")
        refuse_if(not given.get("limit", "10").isdigit(), "invalid_limit")
        start = cursors.index(given["cursor"]) if "cursor" in given else 0
        end = start + (int(given.get("limit", 10)) or 10)
        return {field: records[start:end], "response_metadata": {"next_cursor": "".join(cursors[end : end + 1])}}

    def _in_workspace(self, procedure: str, given: Json) -> Json | None:
        users, channels = self.data["users"], self.data["channels"]
        match procedure:
            case "users.list":
                return self._page("members", users, "id", given)
            case "users.info":
                return {"user": self._find(users, "id", given.get("user"), "user")}
            case "conversations.list":
                hides = given.get("exclude_archived") == "true"
                return self._page("channels", [e for e in channels if not (hides and e["is_archived"])], "id", given)
            case "conversations.create":
                refuse_if(not (name := given.get("name")), "invalid_name_required")
                refuse_if(not (name.islower() and name.isalnum()), "invalid_name_specials")
                refuse_if(any(each["name"] == name for each in channels), "name_taken")
                channels.append(channel := self._channel(name, int(self.now())))
                self.data["messages"][channel["id"]] = []
                return {"channel": channel}
        return None

    def _in_channel(self, procedure: str, channel: Json, given: Json) -> Json:
        if procedure == "conversations.info":
            return {"channel": channel}
        if procedure == "conversations.archive":
            refuse_if(channel["is_archived"], "already_archived")
            refuse_if(channel["is_general"], "cant_archive_general")
            channel["is_archived"] = True
            return {}
        refuse_if(channel["is_archived"] and procedure != "conversations.history", "is_archived")
        if procedure == "conversations.join":
            warning = {"warning": "already_in_channel"} if channel["is_member"] else {}
            channel |= {"num_members": channel["num_members"] + (not warning), "is_member": True}
            return {"channel": channel, **warning}
        refuse_if(not channel["is_member"], "not_in_channel")
        if procedure == "conversations.setTopic":
            channel["topic"] = {"value": given.get("topic", ""), "creator": BOT, "last_set": int(self.now())}
            return {"channel": channel}
        return self._on_messages(procedure, channel["id"], given)

    def _on_messages(self, procedure: str, channel: str, given: Json) -> Json:
        messages = self.data["messages"][channel]
        if procedure == "conversations.history":
            page = self._page("messages", messages[::-1], "ts", given)
            return page | {"has_more": bool(page["response_metadata"]["next_cursor"])}
        if procedure == "chat.postMessage":
            refuse_if(not given.get("text"), "no_text")
            messages.append(message := self._message(BOT, given["text"], self.now()))
            return {"channel": channel, "ts": message["ts"], "message": message}
        message = self._find(messages, "ts", given.get("timestamp" if procedure == "pins.add" else "ts"), "message")
        if procedure == "pins.add":
            refuse_if("pinned_to" in message, "already_pinned")
            message["pinned_to"] = [channel]
            return {}
        refuse_if(procedure not in ("chat.update", "chat.delete"), "unknown_method")
        refuse_if(message["user"] != BOT, f"cant_{procedure[5:]}_message")
        if procedure == "chat.delete":
            messages.remove(message)
            return {"channel": channel, "ts": message["ts"]}
        refuse_if(not given.get("text"), "no_text")
        message["text"] = given["text"]
        return {"channel": channel, "ts": message["ts"], "text": message["text"], "message": message}

    def handle(self, method: str, path: list[str], given: Json) -> Outcome:
        if (answer := self._in_workspace(path[0], given)) is None:
            channel = self._find(self.data["channels"], "id", given.get("channel"), "channel")
            answer = self._in_channel(path[0], channel, given)
        return 200, {"ok": True, **answer}
