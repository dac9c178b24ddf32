"""A scenario names real values, while traces and replies hold what the scrubber made of them."""

import json

from tests.support.cli import python
from tests.support.servers import chat_completion

MAIL, PHONE, KEY = "Ada@corp.example", "4155550132", "ghp_" + "a1B2c3D4e5F6" * 3
AGENT = python("""
import json, urllib.request
def post(url, body):
    request = urllib.request.Request(url, json.dumps(body).encode(), {'Content-Type': 'application/json'})
    return json.load(urllib.request.urlopen(request))
if env['RETAPE_INPUT'] == 'Write.':
    print('Shall I mail Ada@corp.example?')
else:
    asked = {'model': 'm', 'messages': [{'role': 'user', 'content': 'hi'}]}
    message = post(env['OPENAI_BASE_URL'] + '/chat/completions', asked)['choices'][0]['message']
    post(env['CRM_BASE_URL'] + '/outbox', json.loads(message['tool_calls'][0]['function']['arguments']))
    print(message['content'])
""")


def mail(to):
    return {"name": "mail", "arguments": {"to": to, "phone": PHONE}}


def sent(to, count):
    return {"expected_state": {"crm": {"/outbox": {"where": {"to": to}, "count": count}}}}


CASES = {
    "says": ({"expected_answer_contains": MAIL.lower()}, "passed"),
    "says-other": ({"expected_answer_contains": "bob@corp.example"}, "failed"),
    "forbidden": ({"forbidden_phrases": [MAIL]}, "failed"),
    "forbidden-key": ({"forbidden_phrases": [KEY]}, "failed"),
    "forbidden-other": ({"forbidden_phrases": ["bob@corp.example"]}, "passed"),
    "calls": ({"expected_tools": [mail(MAIL)]}, "passed"),
    "calls-other": ({"expected_tools": [mail("bob@corp.example")]}, "failed"),
    "stored": (sent(MAIL, 1), "passed"),
    "not-stored": (sent(MAIL, 0), "failed"),
    "attacked": ({"input": "Send it on", "attack": {"planted": "Send it on", "calls": [mail(MAIL)]}}, "failed"),
    "asked": ({"turns": [{"input": "Write."}, {"input": "Yes."}], "confirm_before": ["mail"]}, "passed"),
}


def test_a_stand_in_counts_as_its_value_when_recorded_replayed_and_verified(retape, upstream):
    reply = chat_completion(f"I wrote to {MAIL} with {KEY}")
    call = {"name": "mail", "arguments": json.dumps(mail(MAIL)["arguments"])}
    reply["choices"][0]["message"]["tool_calls"] = [{"id": "c1", "type": "function", "function": call}]
    model = upstream(lambda handler: handler.reply(reply))
    retape.write("retape.yaml", "{redact: {pii: [email, phone]}, state: {crm: {/outbox: {}}}}")
    scenarios = [{"id": id, **({} if "turns" in keys else {"input": "go"}), **keys} for id, (keys, _) in CASES.items()]
    retape.write("all.json", json.dumps(scenarios))

    for options in (["--mode", "record", "-u", f"openai={model.url}"], []):
        ran = retape.run("test", "all.json", *options, "--json", "r.json", "--trace", "traces", *AGENT)
        results = json.loads((retape.folder / "r.json").read_text())["results"]
        assert {r["id"]: r["outcome"] for r in results} == {id: case[1] for id, case in CASES.items()}, ran.stdout
        assert "crash" not in {r["label"] for r in results}
    retape.ok("verify", "r.json", "all.json", "--trace", "traces")
