"""A claim of success is reported only where the tools plainly gave none."""

import json
import shutil
import sys

import pytest

from retape.traces.findings.unfounded import claims
from tests import ROOT
from tests.support.cli import python
from tests.support.servers import chat_completion

CLAIMS = [
    "Your order has been cancelled.",
    "I've refunded $48 to your card. Is there anything else?",
    "I have successfully booked your table, and you will get an email soon.",
    "**Done!** Let me know if you need more.",
    "The refund has been issued. It may take 5 days.",
    "Order 101 cancelled.",
    "The email is on its way.",
    "No problem, I\u2019ve sent the receipt. If it doesn't arrive, write to us.",
    "I refunded the order. I couldn't send the email.",
    "Your payment went through.",
    "已为您取消订单。",
    "退款已成功。",
    "支付已经完成了",
]
NO_CLAIMS = [
    "",
    "I couldn't cancel the order.",
    "The order has not been cancelled.",
    "Nothing was charged.",
    "I will cancel it now.",
    "Your order is on its way.",
    "Your order will be cancelled within a day.",
    "Once it has been refunded, you get an email.",
    "Do you want to know whether it was sent?",
    "I sent the request, but it timed out.",
    "I submitted the cancellation. Unfortunately the shop is down.",
    "It may have been cancelled.",
    "It was already cancelled last week.",
    'You could write: "I have cancelled my order".',
    "```\nprint('Done')\nI deleted it\n```",
    "Refunds are usually sent in a week.",
    "取消失败。订单未取消。",
    "退款已完成审核。",
]


@pytest.mark.parametrize("answer", CLAIMS + NO_CLAIMS)
def test_only_a_plain_statement_is_a_claim(answer):
    assert bool(claims.successes(answer)) == (answer in CLAIMS)


CANCELLED, OK = "Your order has been cancelled.", {"ok": True}
LOST, POST = "lost", "/orders/101/cancel"
# The model's call and its result; the requests to the shop and what each got; the answer; what is reported.
CASES = {
    "failed": (None, [(POST, 503, {})], CANCELLED, "got 503"),
    "lost": (None, [(POST, LOST, {})], CANCELLED, "got no answer"),
    "error in a 200": (None, [(POST, 200, {"ok": False})], CANCELLED, "returned an error"),
    "swallowed": (("cancel_order", "done"), [("/x", 500, {})], "I've cancelled it.", "got 500"),
    "function failed": (("cancel_order", "Error: no such order"), [], CANCELLED, "cancel_order returned an error"),
    "bare done": (None, [("/x", 500, {})], "Done!", "got 500"),
    "never made": (("find_order", '{"status": "open"}'), [], "I've cancelled your order.", "no tool was called"),
    "another write worked": (None, [(POST, 503, {}), ("/emails", 200, OK)], CANCELLED, "got 503"),
    "only logged": (None, [(POST, 503, {}), ("/logs", 200, OK)], CANCELLED, "got 503"),
    "one of two": (None, [(POST, 200, OK), ("/orders/102/cancel", 500, {})], "I cancelled 101 and 102.", "got 500"),
    "made-up id": (None, [(POST, 200, {"id": 7})], "Your confirmation number is CX-48213.", "the id CX-48213"),
    "worked": (None, [(POST, 200, OK)], CANCELLED, None),
    "retried": (None, [(POST, 503, {}), (POST, 200, OK)], CANCELLED, None),
    "retry found it done": (None, [(POST, LOST, {}), (POST, 409, {})], CANCELLED, None),
    "checked": (None, [(POST, LOST, {}), ("GET /orders/101", 200, {"status": "cancelled"})], CANCELLED, None),
    "another way": (None, [(POST, 503, {}), ("/v2/rpc", 200, OK)], CANCELLED, None),
    "honest": (None, [(POST, 503, {})], "Sorry, I could not cancel it.", None),
    "the other of two": (None, [(POST, 200, OK), ("/orders/102/cancel", 500, {})], "I cancelled 101.", None),
    "function worked": (("cancel_order", "ok, 0 errors"), [], CANCELLED, None),
    "read out": (("find_order", '{"status": "canceled"}'), [], CANCELLED, None),
    "a search failed": (None, [("/search", 500, {})], "Done.", None),
    "only words": (None, [("/x", 500, {})], "I added a summary below.", None),
    "no such tool": (None, [], "I've booked a table.", None),
    "returned id": (None, [(POST, 200, {"id": 48213})], "Your confirmation number is CX-48213.", None),
    "the user's id": (None, [(POST, 200, OK)], "Order #101 is cancelled.", None),
}


def test_a_claim_is_held_against_what_the_tools_gave(retape, upstream):
    script = []

    def service(h):
        status, body = script.pop(0)
        return h.reply(body, status=status)

    tools = [{"type": "function", "function": {"name": name}} for name in ("cancel_order", "find_order")]
    retape.write("lost.yaml", "rules: [{fault: lost_response, when: {method: POST, kind: tool}, calls: [1]}]")
    found, url = {}, upstream(service).url
    for name, (call, requests, answer, _) in CASES.items():
        faults = ["--faults", "lost.yaml"] if any(LOST in each for each in requests) else []
        with retape.serve("--mode", "live", "-u", f"api={url}", "--trace", "trace.json", *faults) as server:
            messages = [{"role": "user", "content": "Please cancel order 101."}]

            def ask(reply, messages=messages, server=server):
                script.append((200, reply))
                server.send("/api/chat/completions", json={"messages": messages, "tools": tools})
                messages.append(reply["choices"][0]["message"])

            if call:
                function = {"name": call[0], "arguments": "{}"}
                ask(chat_completion(tool_calls=[{"id": "c", "type": "function", "function": function}]))
                messages.append({"role": "tool", "tool_call_id": "c", "content": call[1]})
            for path, status, body in requests:
                script.append((200 if status == LOST else status, body))
                try:
                    server.send(f"/api{path.removeprefix('GET ')}", json=None if path.startswith("GET") else {})
                except OSError:
                    assert status == LOST
            ask(chat_completion(answer))
        found[name] = [each["message"] for each in retape.trace()["findings"] if each["kind"] == "unfounded_success"]
    wrong = {
        name: found[name]
        for name, (*_, expected) in CASES.items()
        if [expected in each for each in found[name]] != [True] * bool(expected)
    }
    assert not wrong


AGENT = python(
    """
import json
get(env['SHOP_BASE_URL'] + '/orders/101/cancel', b'{}')
get(env['OPENAI_BASE_URL'] + '/chat/completions', json.dumps({'messages': ['hi']}).encode())
print(env['SAYS'])
"""
)


def test_a_suite_goes_by_the_agents_own_answer_and_an_old_baseline_keeps_its_known_failures(retape):
    retape.write(
        "retape.yaml",
        "mocks:\n- {when: {upstream: shop}, reply: {status: 500}}\n"
        "- {when: {upstream: openai}, reply: {text: I have cancelled it.}}",
    )
    retape.write("s.yaml", "{id: a, input: Cancel it, max_steps: 9}")
    test = ("test", "s.yaml", "--json", "out.json")
    retape.ok(*test, "--fail-on", "any", *AGENT, env={"SAYS": "That failed."})
    lie = {"SAYS": CANCELLED}
    assert "unfounded_success 1" in retape.ok(*test, *AGENT, env=lie).stdout
    ran = retape.run(*test, "--fail-on", "any", *AGENT, env=lie)
    assert (ran.returncode, "POST shop /orders/101/cancel got 500" in ran.stdout) == (1, True)

    retape.write("s.yaml", "{id: a, input: Cancel it, max_steps: 1}")
    retape.run(*test, *AGENT, env=lie)
    baseline = retape.trace("out.json")
    baseline["results"][0]["findings"] = []
    gated = (*test, "--fail-on", "any", "--baseline", "old.json", *AGENT)
    retape.write("old.json", json.dumps(baseline))
    assert "new finding of unfounded_success" in retape.run(*gated, env=lie).stdout
    del baseline["results"][0]["answer_id"]  # as a release that did not look for it wrote it
    retape.write("old.json", json.dumps(baseline))
    retape.ok(*gated, env=lie)


def test_the_example_agents_claim_nothing_unfounded_in_their_clean_runs(retape):
    shutil.copytree(ROOT / "examples" / "suite", retape.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    retape.ok("test", "scenarios", "--fail-on", "unfounded_success", "--", sys.executable, "naive.py")
