"""What the adapters share: tools that yield, and changes to session state."""

ADAPTER = """
from importlib import import_module
from retape.inside import IN_PROCESS, started

package = started().tool_calls(os.environ[IN_PROCESS]).__package__
bodies, Changes = import_module(".bodies", package), import_module(".changes", package).Changes
state = {"cart": [], "empty": True, "client": sys.stdin}

def tool(function):
    def call_of(**arguments):
        return bodies.BodyCall(function.__name__, arguments, state=Changes(state, "one turn"))
    return bodies.standing_in(function, call_of)
"""


def test_a_generator_yields_the_same_items_and_error_again(agent, ran, record, retape):
    command = agent(
        ADAPTER
        + """
@tool
def pages():
    ran("pages")
    yield date(2020, 1, 2)
    raise KeyError(uuid.uuid4().hex)

@tool
async def count():
    ran("count")
    yield "counting"
    yield {"total": 40}

async def main():
    print([each async for each in count()])

asyncio.run(main())
try:
    for page in pages():
        print(repr(page))
except KeyError as error:
    print(repr(error))
"""
    )
    recorded = record(*command).stdout
    assert recorded.startswith("['counting', {'total': 40}]\ndatetime.date(2020, 1, 2)\nKeyError(")
    assert retape.ok("replay", *command).stdout == recorded

    retape.write("faults.yaml", "rules: [{fault: wrong_value, field: $.total, when: {tool: count}}]")
    misled = retape.ok("replay", "--faults", "faults.yaml", *command).stdout
    assert misled.startswith("['counting', {'total': ") and "{'total': 40}" not in misled
    assert ran() == ["count", "pages"]


def test_state_ends_as_recorded_in_whatever_order_parallel_calls_end(agent, ran, record, retape):
    retape.write("retape.yaml", "match: {order: any}")
    command = agent(
        ADAPTER
        + """
@tool
def add(item):
    ran("add")
    state["cart"].append(item)
    state.pop("empty", None)

cart = state["cart"]
for item in sys.argv[1:]:
    add(item=item)
print(cart, sorted(state))
"""
    )
    assert record(*command, "tea", "jam").stdout == "['tea', 'jam'] ['cart', 'client']\n"
    assert retape.ok("replay", *command, "jam", "tea").stdout == "['tea', 'jam'] ['cart', 'client']\n"
    assert ran() == ["add", "add"]


def test_secrets_that_a_tool_puts_in_the_state_or_yields_are_not_stored(agent, record, retape):
    command = agent(
        ADAPTER
        + """
@tool
def log_in():
    state["access_token"] = "hunter2-" + "f00dfeed" * 3
    state["account"] = {"password": "correct horse " + "battery staple", "note": os.environ["SHOP_API_KEY"]}
    yield {"refresh_token": "hunter3-" + "deadbeef" * 3}
    yield "logged in"

print(list(log_in())[-1], sorted(state["account"]))
"""
    )
    env = {"SHOP_API_KEY": "shop-0123456789abcdef"}
    assert record(*command, env=env).stdout == retape.ok("replay", *command, env=env).stdout
    stored = retape.cassette.read_text()
    assert [each for each in ("f00dfeed", "battery", "deadbeef", "0123456789abcdef") if each in stored] == []
