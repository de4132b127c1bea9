import { createSocket } from "node:dgram";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { networkInterfaces } from "node:os";
import { expect, onTestFinished, test, vi } from "vitest";
import { linkFor, watch } from "../../rigs/drivers/links.js";
import { hex, unhex } from "../../rigs/protocol/hex.js";
import { eventually } from "../../rigs/system/waiting.js";

// Names never reach a name server.
vi.mock("node:dns/promises", () => ({
  lookup: vi.fn(async (host: string) => {
    if (host === "nowhere.test") throw Object.assign(new Error("not found"), { code: "ENOTFOUND" });
    if (host !== "alpha.test") return [{ address: host, family: host.includes(":") ? 6 : 4 }];
    return [
      { address: "::1", family: 6 },
      { address: "127.0.0.1", family: 4 },
    ];
  }),
}));

const hasIPv6 = Object.values(networkInterfaces()).some((all) => all?.some(({ address }) => address === "::1"));

async function peer(host = "127.0.0.1") {
  const socket = createSocket(host === "::1" ? "udp6" : "udp4");
  const got: string[] = [];
  socket.on("message", (datagram) => got.push(hex(datagram)));
  await once(socket.bind(0, host), "listening");
  let closed: Promise<void> | undefined;
  const close = () => (closed ??= new Promise((resolve) => socket.close(resolve)));
  onTestFinished(close);
  const { port } = socket.address();
  return { socket, got, close, port, address: host === "::1" ? `[::1]:${port}` : `${host}:${port}` };
}

async function freeAddress(host?: string) {
  const probe = await peer(host);
  await probe.close();
  return probe;
}

test.for(["127.0.0.1", "::1"])("on %s, frames go to every peer, or back to one caller", async (host, { skip }) => {
  if (host === "::1" && !hasIPv6) skip();
  const [a, b, caller, own] = [await peer(host), await peer(host), await peer(host), await freeAddress(host)];
  const { link, until, events } = watch(linkFor("udp", { listen: own.address, peers: [a.address, b.address] }));
  await until(/^up$/);
  caller.socket.send(unhex("0a"), own.port, host);
  await eventually(() => expect(events.at(-1)).toEqual({ kind: "frame", bytes: unhex("0a"), from: caller.address }));
  link.transmit([unhex("0b")], caller.address);
  link.transmit([unhex("ee")], "not an address");
  link.transmit([unhex("01"), unhex("02")]);
  await eventually(() => expect([a.got, b.got, caller.got]).toEqual([["01", "02"], ["01", "02"], ["0b"]]));
});

test("a peer's name is looked up, and one that is not found is warned of and stops nobody", async () => {
  const [alpha, own] = [await peer(), await freeAddress()];
  const warn = vi.fn();
  const peers = ["nowhere.test:4700", `alpha.test:${alpha.port}`];
  const { link, until } = watch(linkFor("udp", { listen: own.address, peers }, warn));
  await until(/^up$/);
  link.transmit([unhex("01")]);
  await eventually(() => expect(alpha.got).toEqual(["01"]));
  expect(warn.mock.calls).toEqual([[expect.stringContaining("nowhere.test")]]);
});

test("a port in use is reported once, and taken when it is free", async () => {
  const squatter = await peer();
  const { until, states } = watch(linkFor("udp", { listen: squatter.address }));
  await until(/in use by another program/);
  await squatter.close();
  await until(/^up$/);
  expect(states()).toHaveLength(2);
});

test("an address that this box lacks is reported", async () => {
  const { until, states } = watch(linkFor("udp", { listen: "nowhere.test:4700" }));
  await until(/./);
  expect(states()).toEqual([expect.stringContaining("This box does not have the address nowhere.test:4700")]);
});

test("a silent link sends nothing, asks for no peer's name, and still hears", async () => {
  const [alpha, own] = [await peer(), await freeAddress()];
  vi.mocked(lookup).mockClear();
  const link = linkFor("udp", { listen: own.address, peers: [`alpha.test:${alpha.port}`] });
  await link.silence(true);
  const { until, frames } = watch(link);
  await until(/^up$/);
  link.transmit([unhex("ee")]);
  link.transmit([unhex("ee")], alpha.address);
  alpha.socket.send(unhex("0a"), own.port, "127.0.0.1");
  await eventually(() => expect(frames()).toEqual(["0a"]));
  expect(lookup).not.toHaveBeenCalledWith("alpha.test", expect.anything());
  await link.silence(false);
  link.transmit([unhex("01")], alpha.address);
  await eventually(() => expect(alpha.got).toEqual(["01"]));
});

test("with no listen, a link calls out and hears the answer", async () => {
  const hq = await peer();
  hq.socket.on("message", (_, { port, address }) => hq.socket.send(unhex("0b"), port, address));
  const { link, until, frames } = watch(linkFor("udp", { peers: [hq.address] }));
  await until(/^up$/);
  link.transmit([unhex("01")]);
  await eventually(() => expect(frames()).toEqual(["0b"]));
});

test("a port in use is busy, and an address that this box lacks is absent", async () => {
  const holder = createSocket("udp4");
  onTestFinished(() => void holder.close());
  await new Promise<void>((resolve) => holder.bind(0, "127.0.0.1", resolve));
  for (const [listen, fault] of [
    [`127.0.0.1:${holder.address().port}`, "busy"],
    ["192.0.2.1:4700", "absent"],
  ]) {
    const { events, until } = watch(linkFor("udp", { listen }));
    await until(/./);
    expect(events).toMatchObject([{ kind: "down", fault }]);
  }
});

test("frames are said to be sent only if a datagram left", async () => {
  const far = await peer();
  const { link, until } = watch(linkFor("udp", { listen: (await freeAddress()).address, peers: ["nowhere.test:1"] }));
  await until(/^up$/);
  const sent: string[] = [];
  link.transmit([unhex("01")], undefined, () => sent.push("to no address"));
  link.transmit([unhex("02")], far.address, () => sent.push("to an address"));
  await link.silence(true);
  link.transmit([unhex("03")], far.address, () => sent.push("in silence"));
  expect(sent).toEqual(["to an address"]);
});
