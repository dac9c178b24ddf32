"""Plain functions that any framework can take as tools, with what a case that calls them all must show."""

import asyncio
import sys
import threading
from pathlib import Path

from harness import OutOfStockError, Receipt, Ticket, call, fresh, ran, script, stock

_both_threads, _both_tasks = threading.Barrier(2), asyncio.Barrier(2)


def pay(amount: float) -> Receipt:
    """Pay.

    Args:
        amount: How much.
    """
    return Receipt(amount, fresh("pay"))


def complain(about: str) -> Ticket:
    """Open a ticket.

    Args:
        about: What is wrong.
    """
    return Ticket.open(fresh("complain"))


def count() -> str:
    """Ask the warehouse."""
    ran("count")
    return stock()


def order(item: str) -> str:
    """Order.

    Args:
        item: What to order.
    """
    raise OutOfStockError(fresh("order"))


def think() -> str:
    """Think."""
    ran("think")
    return "a thought"


def in_thread(n: int) -> str:
    """It ends only if two run at once.

    Args:
        n: Which one.
    """
    _both_threads.wait(30)
    return fresh(f"thread{n}")


async def in_task(n: int) -> str:
    """It ends only if two run at once."""
    await asyncio.wait_for(_both_tasks.wait(), 30)
    return fresh(f"task{n}")


class Shop:
    def look_up(self, item: str) -> str:
        """Look up.

        Args:
            item: What to look up.
        """
        return fresh("look_up")


TOOLS = [pay, complain, count, think, Shop().look_up]
TURNS = (
    [call("pay", amount=2.5), call("complain", about="noise"), call("count"), call("think")],
    [call("look_up", item="tea")],
    [call("look_up", item="tea")],
)
QUESTION = script(*TURNS)
EXPECTED = {
    "runs": ["pay", "complain", "count", "think", "look_up", "look_up"],
    "again": ["think"],
    "announced": ["think"],
    "hears": ["pay gave", "complain gave", "stock 400", "a thought", "look_up gave"],
    "asks": [call("pay", amount=2.5), call("count"), call("look_up", item="tea")],
    "config": "in_process: {run: [think]}",
}
THREADS = [call("in_thread", n=1), call("in_thread", n=2)]
TASKS = [call("in_task", n=1), call("in_task", n=2)]
MCP_SERVER = {"command": sys.executable, "args": [str(Path(__file__).with_name("mcp_server.py"))]}
