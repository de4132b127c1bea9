"""A Wilco client in Python's standard library. It rides out a restart of the gateway.

    python3 client.py WHERE send STATION TEXT
    python3 client.py WHERE receive

WHERE is a station's home, an application's folder such as HOME/apps/fires, or a socket.
"""

import json
import os
import socket
import sys
import time
import uuid
from collections import deque


class Wilco:
    """One connection. It raises ConnectionError when the gateway goes."""

    def __init__(self, where):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(f"{where}/wilco.sock" if os.path.isdir(where) else where)
        self.lines = self.socket.makefile("rb")
        self.unread = deque()

    def close(self):
        self.lines.close()
        self.socket.close()

    def read(self):
        line = self.lines.readline()
        if not line.endswith(b"\n"):
            raise ConnectionResetError("the gateway has gone away")
        return json.loads(line)

    def call(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            self.socket.sendall(json.dumps(request).encode() + b"\n")
        except BrokenPipeError:
            raise ConnectionResetError("the gateway has gone away") from None
        while "method" in (item := self.read()):
            self.unread.append(item)
        if "error" in item:
            code = item["error"]["data"]["code"]
            kind = ConnectionResetError if code == "store_failed" else RuntimeError
            raise kind(f"{code}: {item['error']['message']}")
        return item["result"]

    def notifications(self, method):
        while True:
            item = self.unread.popleft() if self.unread else self.read()
            if item["method"] == method:
                yield item["params"]


def keep_connected(where, work):
    """Starts `work` again on a new connection whenever the gateway goes, so `work` must be safe to repeat."""
    try:
        wilco = Wilco(where)
    except OSError as error:
        sys.exit(f"No gateway can be reached at {where}: {error}")
    while True:
        try:
            wilco = wilco or Wilco(where)
            return work(wilco)
        except (ConnectionResetError, ConnectionRefusedError, FileNotFoundError):
            if wilco:
                print("The gateway has gone away. Waiting for it to come back.", file=sys.stderr)
                wilco.close()
            wilco = None
            time.sleep(0.25)


def send(where, station, text):
    # A repeat with the same key sends nothing new. To cover this program's own restart too, use your record's number.
    key = str(uuid.uuid4())

    def work(wilco):
        wilco.call("watch", topic="messages")
        sent = wilco.call("send", to=[station], topic="messages", body=text, key=key)
        # The verdict may have come while this program was not connected.
        status = wilco.call("status", id=sent["id"])
        while any(each["status"] == "pending" for each in status["recipients"]):
            status = next(each for each in wilco.notifications("status") if each["id"] == sent["id"])
        return status

    for each in keep_connected(where, work)["recipients"]:
        print(each["name"], each["status"])


def receive(where):
    # A message comes again if the gateway went before it stored the pass. It is then passed, and not acted on twice.
    acted_on = set()

    def work(wilco):
        wilco.call("consume", topic="messages")
        for message in wilco.notifications("message"):
            if message["id"] not in acted_on:
                if "withdrawn" in message:
                    wilco.call("fail", id=message["id"], reason="withdrawn")
                    continue
                print(message["from"], repr(message.get("body", message.get("bodyBase64"))), flush=True)
                acted_on.add(message["id"])
            wilco.call("pass", id=message["id"])
            acted_on.remove(message["id"])

    keep_connected(where, work)


if __name__ == "__main__":
    where, verb, *arguments = sys.argv[1:]
    {"send": send, "receive": receive}[verb](where, *arguments)
