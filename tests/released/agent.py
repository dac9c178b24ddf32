"""The agent that made the files of each released format, and must go on replaying them. Never change its requests."""

import json
import os
import urllib.error
import urllib.request


def ask(path, body=None, **headers):
    request = urllib.request.Request(os.environ["RETAPE_URL"] + path, body and json.dumps(body).encode(), headers)
    try:
        return urllib.request.urlopen(request).read()
    except urllib.error.HTTPError as error:
        return b"%d" % error.code


token = json.loads(ask("/shop/token", {"client_secret": "not-a-real-secret"}))["access_token"]
print(ask("/shop/logo", Authorization=f"Bearer {token}"))
messages = [{"role": "system", "content": "You help in a shop.\nBe brief.\n" * 4}]
for question in ("Hello", "A tab\there,\nand 😀", "Goodbye"):
    messages.append({"role": "user", "content": question})
    print(ask("/openai/chat/completions", {"model": "m", "stream": True, "messages": messages, "$add": 1}))
