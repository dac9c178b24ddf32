"""Learns a world from one agent's runs, and scores another agent on it and on the live shop."""

import json
import os
import subprocess
import sys
from pathlib import Path

import yaml
from shop import Json, Shop

import retape

SCENARIOS = yaml.safe_load(Path("scenarios.yaml").read_text())
RETAPE = [sys.executable, "-m", "retape"]


def run_live(shop: Shop, agent: str, scenario: Json, env: dict[str, str]) -> str:
    """The verdict by the shop's own tables. It owes nothing to retape's checks."""
    shop.reset()
    answer = subprocess.check_output([sys.executable, agent], input=scenario["input"], env=os.environ | env, text=True)
    phrases = scenario.get("expected_answer_contains", [])
    held = [phrase.lower() in answer.lower() for phrase in ([phrases] if isinstance(phrases, str) else phrases)]
    for path, wanted in scenario.get("expected_state", {}).get("shop", {}).items():
        held.append(sum(wanted["where"].items() <= record.items() for record in shop.tables[path]) == wanted["count"])
    return "passed" if all(held) else "failed"


def main() -> int:
    cassettes, thorough, live = [], {}, {}
    with Shop() as shop:
        for scenario in SCENARIOS:
            id = scenario["id"]
            cassettes.append(f"recorded/{id}.yaml")
            with retape.Run(cassette=cassettes[-1], mode="record", upstreams={"shop": shop.url}) as run:
                thorough[id] = run_live(shop, "thorough.py", scenario, run.env)
            live[id] = run_live(shop, "hasty.py", scenario, {"SHOP_BASE_URL": shop.url})
        shop.shutdown()

    # The shop is gone from here on.
    subprocess.run([*RETAPE, "world", "learn", *cassettes, "-o", "world.yaml"], stdout=sys.stderr, check=True)
    Path("results.json").unlink(missing_ok=True)
    options = ["--world", "world.yaml", "-u", f"shop={shop.url}", "--json", "results.json"]
    subprocess.run([*RETAPE, "test", "scenarios.yaml", *options, "--", sys.executable, "hasty.py"], stdout=sys.stderr)
    offline = {result["id"]: result["outcome"] for result in json.loads(Path("results.json").read_text())["results"]}

    print(f"{'scenario':20}{'thorough, live':17}{'hasty, live':14}hasty, on the world")
    for id in live:
        print(f"{id:20}{thorough[id]:17}{live[id]:14}{offline[id]}")
    return 0 if offline == live else 1


if __name__ == "__main__":
    sys.exit(main())
