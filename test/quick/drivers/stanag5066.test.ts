import { describe, expect, test, vi } from "vitest";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import { FakeSisServer, sisMessage } from "../../rigs/drivers/fake-sis-server.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { wired } from "../../rigs/drivers/wired.js";
import { hex, unhex } from "../../rigs/protocol/hex.js";

useVirtualTime();

/** Never dialled: these links have a fake port. */
const tcp = "127.0.0.1:5066";
const ARQ = { peer: "1.2.3.4", arq: true };
const HI = unhex("6869");
const INDICATION = "90 EB 00 00 0F 15 5D E1 02 03 04 1D E1 02 03 05 00 02 68 69";
const down = (fault: string, words: string) => ({ kind: "down", fault, reason: expect.stringContaining(words) });

async function attach(quirks: Partial<FakeSisServer> = {}, overrides = {}, options = {}, subnet: FakeSisServer[] = []) {
  const server = Object.assign(new FakeSisServer(1, subnet), quirks);
  const connect = (toHost: FakeSisServer["toClient"]) => {
    server.disconnected();
    server.toClient = toHost;
    return (data: Uint8Array) => server.fromClient(data);
  };
  return { server, ...(await wired("stanag5066", { tcp, ...overrides }, connect, options)) };
}

describe("binding", () => {
  test.each([
    [{}, "01 D0 22 00", "14 5D FF FF FF FF 22 00 00 3C"],
    [{ peer: "1.2.3.4", sap: 15, priority: 0, ttlMs: 60_001 }, "01 F0 22 00", "14 0F E1 02 03 04 22 00 00 1F"],
    [{ ...ARQ, ttlMs: 600_000 }, "01 D0 12 00", "14 5D E1 02 03 04 12 00 01 2C"],
  ])("with %j", async (overrides, bind, request) => {
    const { server, link } = await attach({}, overrides);
    link.transmit([HI]);
    expect(server.received).toEqual([unhex(`90 EB 00 00 04 ${bind}`), unhex(`90 EB 00 00 0E ${request} 00 02 68 69`)]);
  });

  test.each([
    [2048, { kind: "up", traits: { mtu: 400 } }],
    [200, { kind: "up", traits: { mtu: 200 } }],
    [63, down("refused", "MTU is 63 bytes")],
    [0, down("refused", "MTU is 0 bytes")],
  ])("a server's MTU of %i", async (mtu, expected) => {
    expect((await attach({ mtu })).state()).toMatchObject(expected);
  });

  test.each([
    [1, "busy", "no room for another client"],
    [2, "refused", "does not allow SAP 13"],
    [3, "busy", "Another program has SAP 13"],
    [4, "refused", "takes no ARQ client"],
    [9, "refused", "reason 9"],
  ])("rejection %i is told once, and the bind is tried until it is accepted", async (rejectBind, fault, words) => {
    const { server, events, state } = await attach({ rejectBind });
    await pass(60_000);
    expect(events).toEqual([down(fault, words)]);
    server.rejectBind = undefined;
    await pass(30_000);
    expect(state()?.kind).toBe("up");
  });

  test.each([
    [1, "busy", "higher rank"],
    [2, "stalled", "keep-alive"],
    [3, "garbled", "did not understand"],
    [4, "refused", "expedited"],
    [5, "refused", "takes no ARQ client"],
    [9, "other", "reason 9"],
  ])("after an unbind for reason %i it binds again", async (reason, fault, words) => {
    const { server, events } = await attach();
    server.unbind(reason);
    await pass(1000);
    expect(events).toMatchObject([{ kind: "up" }, down(fault, words), { kind: "up" }]);
  });

  test.each([
    ["mute", "", "does not answer a bind"],
    ["garbled", "HTTP/1.1 400 Bad Request\r\n", "not in STANAG 5066"],
    ["garbled", "\x90\xeb\x00\x04\x03\xd0\x08\x00", "edition 2 or later"],
  ])("something else on the port is %s (%j)", async (fault, answer, words) => {
    const { state } = await wired("stanag5066", { tcp }, (toHost) => () => toHost(Buffer.from(answer, "latin1")));
    await pass(15_000);
    expect(state()).toEqual(down(fault, words));
  });
});

describe("receiving", () => {
  test("messages may be cut anywhere, among noise and types that it does not know", async () => {
    const { server, link, frames } = await attach();
    const unknown = sisMessage(99, ...unhex(INDICATION));
    const stream = Buffer.concat([unhex("90 90 EB 01"), unhex(INDICATION), unknown, unhex("90 EB"), unhex(INDICATION)]);
    for (let cut = 0; cut < stream.length; cut++)
      [stream.subarray(0, cut), stream.subarray(cut)].forEach(server.toClient);
    for (const byte of stream) server.toClient(Uint8Array.of(byte));
    await pass(0);
    expect(frames()).toEqual(Array(2 * (stream.length + 1)).fill("6869"));
    expect(link.device().bytesUnframed).toBe(6 * (stream.length + 1));
  });

  test.each([false, true])(
    "data that looks like block counts is kept whole (Rockwell Collins: %s)",
    async (rockwell) => {
      const { server, frames } = await attach({ rockwell });
      server.indicate(unhex("00000000 90eb00"));
      await pass(0);
      expect(frames()).toEqual(["0000000090eb00"]);
    },
  );

  test("data with damaged blocks or a wrong size is dropped, and no short message does harm", async () => {
    const { server, frames, states } = await attach();
    const indication = (mode: string, rest: string) =>
      server.say(21, ...unhex(`5D E1020304 ${mode}D E1020305 ${rest}`));
    indication("3", "0002 0001 00000001 0000 6869");
    indication("2", "0003 6869");
    indication("2", "0000");
    indication("3", "0002 0000 0000 aabb");
    for (const type of [3, 14, 21, 22, 23]) server.say(type);
    server.toClient(unhex("90 EB 00 00 00"));
    server.indicate(HI);
    await pass(0);
    expect([frames(), states()]).toEqual([["aabb", "6869"], ["up"]]);
  });

  test("a damaged length ends in a new connection, not a wait for ever", async () => {
    const { server, frames, states } = await attach();
    server.toClient(unhex("90 EB 00 FF FF"));
    await pass(145_000);
    server.indicate(HI);
    await pass(0);
    expect([states(), frames()]).toEqual([["up", expect.stringContaining("stopped answering"), "up"], ["6869"]]);
  });
});

describe("sending", () => {
  test("frames wait while the flow is off, but not until they are stale", async () => {
    const { server, link } = await attach();
    server.flow(false);
    await pass(0);
    link.transmit([unhex("01")]);
    await pass(40_000);
    link.transmit([unhex("02"), unhex("03")]);
    expect(server.data).toEqual([]);
    server.flow(true);
    await pass(0);
    expect([server.data, server.violations]).toEqual([["02", "03"], 0]);
  });

  test("a subnetwork that only receives is given nothing, whatever the flow, and is still heard", async () => {
    const { server, link, frames, warnings } = await attach();
    server.say(14, 2, 1);
    server.flow(true);
    server.indicate(HI);
    await pass(0);
    link.transmit([unhex("01")]);
    expect([server.data, frames(), warnings]).toEqual([[], ["6869"], [expect.stringContaining("radio silence")]]);
    server.say(14, 3, 0);
    await pass(0);
    expect(server.data).toEqual(["01"]);
  });

  test("a subnetwork that is off takes the link down", async () => {
    const { server, state } = await attach();
    server.say(14, 0, 2);
    await pass(0);
    expect(state()).toEqual(down("refused", "subnetwork off: other traffic has pre-empted it"));
  });

  test.each([
    [60_000, {}, ["6869"]],
    [180_000, {}, []],
    [180_000, { ttlMs: 240_000 }, ["6869"]],
  ])("a far server whose clock is %i ms fast, with %j, passes up %j", async (clockAheadMs, overrides, expected) => {
    const subnet: FakeSisServer[] = [];
    const near = await attach({}, overrides, {}, subnet);
    const far = await attach({ clockAheadMs }, {}, {}, subnet);
    near.link.transmit([HI]);
    await pass(0);
    expect(far.frames()).toEqual(expected);
  });

  test("each reason for dropping a frame is a warning, once", async () => {
    const { server, warnings, states } = await attach();
    for (const reason of [1, 1, 2, 3, 4, 5, 1]) server.say(23, ...unhex(`${reason}D E1020304 0002 6869`));
    await pass(0);
    const words = ["ttlMs", "same sap", "did not respond", "Lower mtu", "Change arq"];
    expect([warnings, states()]).toEqual([words.map((each) => expect.stringContaining(each)), ["up"]]);
  });
});

describe("keep-alives", () => {
  test.each([false, true])("each is answered, and no answer is, however late (EMCON: %s)", async (silent) => {
    const { server } = await attach({ keepAliveGapMs: 0, answersAfterMs: 9000 }, {}, { silent });
    for (let asked = 1; asked <= 3; asked++) {
      server.keepAlive();
      await pass(120_000);
      expect(server.ofType(17).map(hex)).toEqual(Array(asked).fill("90eb00000111"));
    }
  });

  test.each([0, 9000])(
    "a server that answers after %i ms is kept, and never asked twice in 120 s",
    async (answersAfterMs) => {
      const { server, states } = await attach({ answersAfterMs });
      for (let window = 0; window < 30; window++) {
        const before = server.ofType(17).length;
        await pass(120_000);
        expect(server.ofType(17).length - before).toBeLessThanOrEqual(1);
      }
      expect(states()).toEqual(["up"]);
    },
  );

  test("a server that has hung is left", async () => {
    const { server, state } = await attach();
    server.hung = true;
    await pass(140_000);
    expect(state()).toEqual(down("stalled", "stopped answering"));
  });
});

describe("under EMCON", () => {
  test("it binds and receives, and gives the server no data", async () => {
    const { server, link, frames } = await attach({}, {}, { silent: true });
    link.transmit([HI]);
    server.indicate(HI);
    await pass(10_000);
    expect([server.data, frames()]).toEqual([[], ["6869"]]);
  });

  test("silence is confirmed only when the last frame can no longer be in the server", async () => {
    const { link } = await attach();
    link.transmit([HI]);
    const quiet = vi.fn();
    void link.silence(true).then(quiet);
    await pass(121_000);
    expect(quiet).not.toHaveBeenCalled();
    await pass(10_000);
    expect(quiet).toHaveBeenCalled();
  });

  test.each(["binds again", "stays unbound"])("frames left by a client that %s are waited out", async (then) => {
    const { server, link } = await attach({ channelBusyUntilMs: performance.now() + 100_000 });
    link.transmit([HI]);
    if (then === "stays unbound") server.rejectBind = 1;
    server.unbind(1);
    await pass(5000);
    const sentWhenQuiet = link.silence(true).then(() => server.sentAtMs.length);
    await pass(130_000);
    expect([await sentWhenQuiet, link.notSilent()]).toEqual([1, undefined]);
  });

  test("an ARQ link unbinds before silence is confirmed, says why, and binds again when it ends", async () => {
    const { server, link, state } = await attach({}, ARQ);
    link.transmit([HI]);
    const unbindsWhenQuiet = link.silence(true).then(() => server.ofType(2).length);
    await pass(300_000);
    expect([await unbindsWhenQuiet, server.ofType(1).length]).toEqual([1, 1]);
    expect(state()).toEqual(down("emcon", "acknowledges by itself"));
    await link.silence(false);
    await pass(0);
    expect([state()?.kind, server.sap]).toEqual(["up", 13]);
  });

  test("an ARQ link that starts silent never binds", async () => {
    const { server, state } = await attach({}, ARQ, { silent: true });
    await pass(60_000);
    expect([server.received, state()]).toEqual([[], down("emcon", "silence it too")]);
  });
});

test.each([
  [{ tcp: undefined }, /tcp is missing/],
  [{ device: "/dev/ttyS0" }, /"device" is not a setting here/],
  [{ arq: true }, /not to a group. Set peer/],
  [{ ...ARQ, dutyCycle: { percent: 10 } }, /dutyCycle cannot be kept/],
  [{ peer: "192.0.2.1" }, /from 0.0.0.0 to 15.255.255.255/],
  [{ sap: 6 }, /expect a header of their own/],
  [{ bitRate: 75, mtu: 600 }, /would expire. Raise ttlMs, or lower mtu/],
])("%j says why it cannot work", (overrides, why) => {
  expect(() => resolveSettings("stanag5066", { tcp, ...overrides })).toThrow(why);
});
