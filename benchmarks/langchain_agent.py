"""A LangChain agent as people write one, for benchmarks/warm.py."""

import os
import sys

import requests
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI


def find_order(order: int) -> str:
    """Look an order up."""
    return requests.get(f"{os.environ['SHOP_BASE_URL']}/orders/{order}", timeout=10).text


agent = create_agent(ChatOpenAI(model="gpt-4o-mini"), [find_order])
print(agent.invoke({"messages": [("user", sys.stdin.read())]})["messages"][-1].content)
