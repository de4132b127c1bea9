"""A Wilco client in Python's standard library.

    python3 client.py HOME send STATION TEXT
    python3 client.py HOME receive
"""

import json
import socket
import sys
from collections import deque


class Wilco:
    def __init__(self, home):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(f"{home}/wilco.sock")
        self.lines = self.socket.makefile("rb")
        self.unread = deque()

    def read(self):
        line = self.lines.readline()
        if not line.endswith(b"\n"):
            raise ConnectionError("the gateway has gone away")
        return json.loads(line)

    def call(self, method, **params):
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        self.socket.sendall(json.dumps(request).encode() + b"\n")
        while "method" in (item := self.read()):
            self.unread.append(item)
        if "error" in item:
            raise RuntimeError(f"{item['error']['data']['code']}: {item['error']['message']}")
        return item["result"]

    def notifications(self, method):
        while True:
            item = self.unread.popleft() if self.unread else self.read()
            if item["method"] == method:
                yield item["params"]


def send(wilco, station, text):
    wilco.call("watch", topic="messages")
    sent = wilco.call("send", to=[station], topic="messages", body=text)
    for status in wilco.notifications("status"):
        if status["id"] == sent["id"] and all(each["status"] != "pending" for each in status["recipients"]):
            for each in status["recipients"]:
                print(each["name"], each["status"])
            return


def receive(wilco):
    wilco.call("consume", topic="messages")
    for message in wilco.notifications("message"):
        if "withdrawn" in message:
            wilco.call("fail", id=message["id"], reason="withdrawn")
        else:
            print(message["from"], repr(message.get("body", message.get("bodyBase64"))), flush=True)
            wilco.call("pass", id=message["id"])


if __name__ == "__main__":
    home, verb, *arguments = sys.argv[1:]
    {"send": send, "receive": receive}[verb](Wilco(home), *arguments)
