import assert from "node:assert/strict";
import { expect, onTestFinished } from "vitest";
import { onPort, PORT } from "../../../firmware-bridge/ardop/two-ports.js";
import { uiHeader } from "../../../firmware-bridge/kiss/ax25.js";
import { encodeKiss } from "../../../firmware-bridge/kiss/kiss-framing.js";
import { pad } from "../../../firmware-bridge/kiss/padding.js";
import { LinkError } from "../../../firmware-bridge/link/link-error.js";
import { answerTo, COMMAND, REPORT } from "../../../firmware-bridge/kiss/meshcore-commands.js";
import { RNODE } from "../../../firmware-bridge/rnode/commands.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import type { OpenPort } from "../../../firmware-bridge/stream/port.js";
import { encodeCobsFrame } from "../../../firmware-bridge/transparent/cobs-framing.js";
import type { SeededRandom } from "../../../src/sim/seeded-random.js";
import { ardopData, FakeArdop } from "../../rigs/drivers/fake-ardop.js";
import { FakeMeshCore } from "../../rigs/drivers/fake-meshcore.js";
import { FakeRNode } from "../../rigs/drivers/fake-rnode.js";
import { FakeSik } from "../../rigs/drivers/fake-sik.js";
import { FakeSisServer, sisMessage } from "../../rigs/drivers/fake-sis-server.js";
import { pass, useVirtualTime } from "../../rigs/drivers/virtual-time.js";
import { fuzz } from "../../rigs/fuzz/fuzz.js";
import { mutateBytes } from "../../rigs/fuzz/mutate.js";
import { createRadioLink } from "../../rigs/drivers/links.js";

useVirtualTime();

type Wire = (bytes: Uint8Array) => void;

interface Device {
  /** What it says when it has heard this frame. */
  framed(frame: Uint8Array): Uint8Array;
  /** Something else that it might say. */
  remark?(random: SeededRandom): Uint8Array;
  /** Switches it on afresh, and gives the way to it. */
  connect?(toHost: Wire): Wire;
}

/** The driver hears changed frames and remarks, and changed answers to its own questions. */
function fuzzDriver(name: string, profile: string, overrides: object, build: () => Device) {
  fuzz(name, 40, async (random) => {
    const device = build();
    let [noisy, isUp, frames] = [false, false, 0];
    let latest: Uint8Array | undefined;
    let hear: Wire = () => {};
    let unplug = () => {};
    const open: OpenPort = async ({ lost }) => {
      unplug = () => lost(new LinkError("absent", "the fake is not there"));
      const toDevice = device.connect?.((bytes) => {
        const said = noisy && random.chance(0.03) ? mutateBytes(random, [bytes]) : bytes;
        queueMicrotask(() => hear(said));
      });
      return {
        name: "the fake",
        write: (bytes, taken) => queueMicrotask(() => (taken(), toDevice?.(bytes))),
        onData: (listener) => (hear = listener),
        close: async () => void (hear = () => {}),
      };
    };
    const link = createRadioLink(resolveSettings(profile, overrides), open);
    onTestFinished(() => link.close());
    link.start((event) => {
      if (event.kind === "frame") [latest, frames] = [event.bytes, frames + 1];
      if (event.kind === "up" || event.kind === "down") isUp = event.kind === "up";
      // A throw in a driver's set-up would otherwise pass for a fault of the device.
      if (event.kind === "down") assert.doesNotMatch(event.reason, /undefined|NaN|out of range|is not a function/);
    });
    await pass(30_000);
    noisy = true;
    return {
      async feed() {
        const before = frames;
        const good =
          (random.chance(0.3) && device.remark?.(random)) || device.framed(random.bytes(random.integer(1, 90)));
        const bytes = mutateBytes(random, [good]);
        const cut = random.integer(0, bytes.length);
        for (const chunk of [bytes.subarray(0, cut), bytes.subarray(cut)]) if (chunk.length > 0) hear(chunk);
        if (random.chance(0.01)) link.transmit([random.bytes(40)]);
        if (random.chance(0.002)) unplug();
        if (random.chance(isUp ? 0.05 : 0.2)) await pass(random.pick([10, 300, 3000]));
        return frames > before;
      },
      async finish() {
        noisy = false;
        await pass(600_000);
        expect(isUp).toBe(true);
        const frame = random.bytes(40);
        // The first may be lost with the end of the noise.
        for (let n = 0; n < 2; n++) hear(device.framed(frame));
        expect(Buffer.from(latest!)).toEqual(frame);
      },
    };
  });
}

const fewBytes = (random: SeededRandom) => random.bytes(random.integer(0, 14));

fuzzDriver("KISS with ACKMODE", "kiss", { ackMode: true }, () => ({
  framed: (frame) => encodeKiss(0, frame),
  remark: (random) => encodeKiss(12, random.bytes(random.integer(1, 3))),
}));

fuzzDriver("KISS with AX.25", "kiss-ax25", { callSign: "N0CALL", minFrameBytes: 30 }, () => ({
  framed: (frame) => encodeKiss(0, Buffer.concat([uiHeader("WILCO", "N0CALL-2"), pad(frame, 14)])),
  remark: (random) => encodeKiss(random.integer(0, 255), fewBytes(random)),
}));

fuzzDriver("COBS on a transparent radio", "transparent", {}, () => ({ framed: encodeCobsFrame }));

fuzzDriver("SiK", "sik", {}, () => ({
  framed: encodeCobsFrame,
  remark: (random) => Buffer.from(random.pick(["OK\r\n", "+++", "S3:NETID=25\r\n", "SiK 2.2 on HM-TRP\r\n"])),
  connect(toHost) {
    const radio = new FakeSik();
    radio.say = (data) => toHost(Buffer.from(data));
    return (bytes) => radio["receive"](bytes);
  },
}));

fuzzDriver("RNode", "rnode-eu869", {}, () => {
  const radio = new FakeRNode();
  return {
    framed: (frame) => encodeKiss(RNODE.data, frame),
    remark: (random) => encodeKiss(random.pick(Object.values(RNODE)), fewBytes(random)),
    connect(toHost) {
      radio.restart({ announce: false });
      radio.toHost = toHost;
      return (bytes) => radio.fromHost(bytes);
    },
  };
});

fuzzDriver("MeshCore", "meshcore-eu869", {}, () => {
  const radio = new FakeMeshCore();
  const codes = [...Object.values(COMMAND).map(answerTo), ...Object.values(REPORT)];
  return {
    framed: (frame) => encodeKiss(0, frame),
    remark: (random) =>
      encodeKiss(6, Uint8Array.of(random.pick(codes), ...random.bytes(random.pick([0, 1, 2, 4, 10])))),
    connect(toHost) {
      radio.restart({ afterMs: 0 });
      radio.toHost = toHost;
      return (bytes) => radio.fromHost(bytes);
    },
  };
});

fuzzDriver("STANAG 5066", "stanag5066", { tcp: "127.0.0.1:5066" }, () => ({
  framed: (frame) => sisMessage(21, 13, 0xe1, 0, 0, 1, 0x2d, 0xe1, 0, 0, 9, 0, frame.length, ...frame),
  remark: (random) => sisMessage(random.integer(0, 27), ...fewBytes(random)),
  connect(toHost) {
    const server = Object.assign(new FakeSisServer(), { toClient: toHost });
    return (bytes) => server.fromClient(bytes);
  },
}));

const ARDOP_LINES = ["BUFFER 9", "BUFFER 0", "NEWSTATE FECRCV ", "NEWSTATE DISC ", "PTT TRUE", "BUSY TRUE", "FAULT x"];

fuzzDriver("ARDOP", "ardop", { callSign: "N0CALL" }, () => {
  let modem: FakeArdop | undefined;
  return {
    framed: (frame) => onPort(PORT.data, ardopData("FEC", encodeCobsFrame(frame))),
    remark: (random) => onPort(PORT.command, Buffer.from(`${random.pick(ARDOP_LINES)}\r`)),
    connect(toHost) {
      modem?.quit();
      const fake = (modem = new FakeArdop());
      fake.toCommandPort = (bytes) => toHost(onPort(PORT.command, bytes));
      fake.toDataPort = (bytes) => toHost(onPort(PORT.data, bytes));
      return (bytes) => fake[bytes[0] === PORT.data ? "fromDataPort" : "fromCommandPort"](bytes.subarray(1));
    },
  };
});
