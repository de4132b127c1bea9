import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { Notification } from "../../../protocol/api/types.js";
import { FakeGateway, message, text } from "../../rigs/gateways/fake-gateway.js";
import { startWilco } from "../../rigs/gateways/gateways.js";
import { until } from "../../rigs/system/waiting.js";

async function receiving(args: string[], ...messages: Notification[]) {
  const gateway = await FakeGateway.start();
  gateway.onCall = (call) => {
    call.reply();
    if (call.method === "consume") for (const each of messages) call.application.notify(each);
  };
  const running = startWilco(["receive", ...args], { cwd: gateway.home, env: { WILCO_HOME: gateway.home } });
  const verdicts = () => gateway.calls.slice(1).map(({ method, params }) => ({ method, ...params }));
  return { ...running, verdicts, file: (name: string) => join(gateway.home, name) };
}

const HOSTILE = "\u001b]0;owned\u0007\u009b2J";

test("escape sequences in a message never reach the output raw", async () => {
  const hostile = message(1, { subject: `a\nb${HOSTILE}`, body: text(`one\nFrom hq${HOSTILE}`) });
  const shown = "\\u001b]0;owned\\u0007\\u009b2J";
  const plain = await receiving(["--count", "1"], hostile);
  expect((await plain.exited).stdout).toBe(`From hq (m1): a\\nb${shown}\n  one\n  From hq${shown}\n`);
  expect(plain.verdicts()).toEqual([{ method: "pass", id: "m1" }]);

  const { stdout } = await (await receiving(["--count", "1", "--json"], hostile)).exited;
  expect(stdout).toContain(shown);
  expect(JSON.parse(stdout).body).toBe(`one\nFrom hq${HOSTILE}`);
});

test("--exec gets the body on standard input and the subject as data", async () => {
  const subject = "$(touch hit); `touch hit`\0";
  const command = 'cat > body; printf %s "$WILCO_FROM $WILCO_SEQ $WILCO_SUBJECT" > head';
  const { exited, file, verdicts } = await receiving(["--count", "1", "--exec", command], message(1, { subject }));
  expect((await exited).code).toBe(0);
  expect(readFileSync(file("body"), "utf8")).toBe("body 1");
  expect(readFileSync(file("head"), "utf8")).toBe("hq 1 $(touch hit); `touch hit`\ufffd");
  expect(existsSync(file("hit"))).toBe(false);
  expect(verdicts()).toEqual([{ method: "pass", id: "m1" }]);
});

test("headers and the id answered are shown as text, and reach --exec as data", async () => {
  const headers = JSON.parse('{"trace-id":"$(touch hit)","__proto__":"p","a b":"x\\nFrom hq\\u001b"}');
  const sent = message(1, { headers, replyTo: "m0" });
  expect((await (await receiving(["--count", "1"], sent)).exited).stdout).toBe(
    "From hq (m1, in reply to m0)\nHeader trace-id: $(touch hit)\nHeader __proto__: p\nHeader a b: x\\nFrom hq\\u001b\n  body 1\n",
  );
  const command = 'printf "%s\\n" "$WILCO_REPLY_TO $WILCO_HEADER_TRACE_ID" "$WILCO_HEADERS" > head';
  const { exited, file } = await receiving(["--count", "1", "--json", "--exec", command], sent);
  expect((await exited).stdout).toContain(`"headers":${JSON.stringify(headers)},"replyTo":"m0"`);
  expect(readFileSync(file("head"), "utf8")).toBe(`m0 $(touch hit)\n${JSON.stringify(headers)}\n`);
  expect(existsSync(file("hit"))).toBe(false);
});

test.each([
  ["cat >&2; exit 1", `first\nx${"é".repeat(200)}\n\n`, `x${"é".repeat(127)}`],
  ["exit 3", "x".repeat(1_000_000), "the command exited with status 3"],
])("a failure of `%s` gives its reason", async (command, body, reason) => {
  const { exited, verdicts } = await receiving(["--count", "1", "--exec", command], message(1, { body: text(body) }));
  await exited;
  expect(verdicts()).toEqual([{ method: "fail", id: "m1", reason }]);
});

test("a withdrawn message is failed without running the command", async () => {
  const withdrawn = message(1, { withdrawn: "cancelled", stream: "m1" });
  const { exited, file, verdicts } = await receiving(["--count", "1", "--exec", "cat >> ran"], withdrawn, message(2));
  await exited;
  expect(readFileSync(file("ran"), "utf8")).toBe("body 2");
  expect(verdicts()).toMatchObject([{ method: "fail" }, { method: "pass" }]);
});

test.each([
  ["exit 0", [{ method: "pass", id: "m1" }]],
  ["exit 1", []],
])("when told to stop it lets `%s` finish, and blames no message", async (ending, expected) => {
  const command = `kill -TERM $PPID; sleep 0.3; ${ending}`;
  const { exited, verdicts } = await receiving(["--exec", command], message(1), message(2));
  expect((await exited).code).toBe(0);
  expect(verdicts()).toEqual(expected);
});

test("a message that could not be printed is not passed", async () => {
  const { child, exited, verdicts } = await receiving([], message(1));
  child.stdout!.destroy();
  await until(() => child.exitCode !== null);
  expect((await exited).code).toBe(1);
  expect(verdicts()).toEqual([]);
});
