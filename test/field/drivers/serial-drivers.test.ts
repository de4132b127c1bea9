import { createHook } from "node:async_hooks";
import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, onTestFinished, test } from "vitest";
import { serialPort } from "../../../firmware-bridge/stream/serial-port.js";
import { encodeCobsFrame } from "../../../firmware-bridge/transparent/cobs-framing.js";
import { FakeSik } from "../../rigs/drivers/fake-sik.js";
import { linkFor, watch } from "../../rigs/drivers/links.js";
import { hex } from "../../rigs/protocol/hex.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { eventually } from "../../rigs/system/waiting.js";

const UP = /^up$/;
const ABSENT = /is not there/;

/**
 * serialport spins by calling fs.read without end. The process's own count of reads will not do: each task of the
 * garbage collector wakes the event loop through a read.
 */
async function expectNoSpin() {
  let reads = 0;
  const hook = createHook({ init: (_id, type) => void (reads += Number(type === "FSREQCALLBACK")) }).enable();
  await sleep(1000);
  hook.disable();
  expect(reads).toBeLessThan(10);
}

/** A null-modem cable between two ptys. */
function cable() {
  const dir = tempDir();
  const ends = [join(dir, "a"), join(dir, "b")] as const;
  async function plugIn() {
    const socat = spawn(
      "socat",
      ends.map((end) => `pty,raw,echo=0,link=${end}`),
    );
    const gone = once(socat, "exit");
    const unplug = async () => {
      socat.kill("SIGCONT");
      socat.kill("SIGTERM");
      await gone;
    };
    onTestFinished(unplug);
    await eventually(() => expect(ends.every(existsSync)).toBe(true));
    return { unplug, freeze: () => socat.kill("SIGSTOP"), thaw: () => socat.kill("SIGCONT") };
  }
  return { ends, plugIn };
}

describe.each(["kiss", "transparent"])("%s on a real serial port", (profile) => {
  const attach = (device: string) => watch(linkFor(profile, { device, baud: 4_000_000, bitRate: 3e6, mtu: 500 }));
  type End = ReturnType<typeof attach>;
  const both = (ends: End[], state: RegExp) => Promise.all(ends.map((end) => end.until(state)));
  const burst = (frames: number) => Array.from({ length: frames }, () => randomBytes(500));

  async function expectCarried(from: End, to: End, frames: Uint8Array[]) {
    from.link.transmit(frames);
    await eventually(() => expect(to.frames().slice(-frames.length)).toEqual(frames.map(hex)));
  }

  test("absent at start, plugged in, pulled out while idle, plugged in again", async () => {
    const { ends, plugIn } = cable();
    const [a, b] = [attach(ends[0]), attach(ends[1])];
    for (let round = 0; round < 2; round++) {
      await both([a, b], ABSENT);
      await sleep(1200); // room for retries, which must add no report
      const { unplug } = await plugIn();
      await both([a, b], UP);
      await expectCarried(a, b, [Uint8Array.from({ length: 256 }, (_, byte) => byte)]);
      await expectCarried(b, a, burst(20));
      await unplug();
    }
    await a.until(ABSENT);
    expect(a.states().map((state) => state === "up")).toEqual([false, true, false, true, false]);
  });

  test("pulled out under a flood, again and again, it notices, comes back and leaks no descriptor", async () => {
    const { ends, plugIn } = cable();
    const [a, b] = [attach(ends[0]), attach(ends[1])];
    const descriptors: number[] = [];
    for (let round = 0; round < 8; round++) {
      const { unplug } = await plugIn();
      await both([a, b], UP);
      await expectCarried(a, b, burst(2));
      descriptors.push(readdirSync("/proc/self/fd").length);
      const heard = b.events.length;
      const flood = setInterval(() => [a, b].forEach(({ link }) => link.transmit(burst(2))), 1);
      onTestFinished(() => clearInterval(flood));
      await eventually(() => expect(b.events.length).toBeGreaterThan(heard + 50));
      await unplug();
      await both([a, b], ABSENT);
      clearInterval(flood);
    }
    await expectNoSpin();
    expect(descriptors.at(-1)).toBeLessThan(descriptors[0]! + 4);
  });

  test("a write larger than the kernel's buffer goes on once the far end reads again", async () => {
    const { ends, plugIn } = cable();
    const { freeze, thaw } = await plugIn();
    const [a, b] = [attach(ends[0]), attach(ends[1])];
    await both([a, b], UP);
    freeze();
    const carried = expectCarried(a, b, burst(200));
    await sleep(300);
    thaw();
    await carried;
  });

  test("a port that stalls is closed by silence, and opened again", async () => {
    const { ends, plugIn } = cable();
    const { freeze } = await plugIn();
    const a = attach(ends[0]);
    await a.until(UP);
    freeze();
    a.link.transmit(burst(400));
    await a.link.silence(true);
    await eventually(() => expect(a.states()).toEqual(["up", expect.stringContaining("stopped taking data"), "up"]));
  });

  test("a port that another link holds is reported, and taken when it is free", async () => {
    const { ends, plugIn } = cable();
    await plugIn();
    const first = attach(ends[0]);
    await first.until(UP);
    const second = attach(ends[0]);
    await second.until(/./);
    expect(second.events).toMatchObject([{ fault: "busy" }]);
    await first.link.close();
    await second.until(UP);
    expect(second.states()).toEqual([expect.stringContaining("in use by another program"), "up"]);
  });
});

test.each([{ keying: "rts" }, { dcd: true }])("%o on a port with no control lines is a clear fault", async (lines) => {
  const { ends, plugIn } = cable();
  await plugIn();
  const { events, until } = watch(linkFor("transparent", { device: ends[0], ...lines }));
  await until(/has no control lines/);
  await expectNoSpin();
  expect(events).toMatchObject([{ kind: "down", fault: "refused" }]);
});

test("the kernel is told to lower RTS when the process ends", async () => {
  const { ends, plugIn } = cable();
  await plugIn();
  execFileSync("stty", ["-F", ends[0], "-hupcl"]);
  await watch(linkFor("transparent", { device: ends[0] })).until(UP);
  expect(execFileSync("stty", ["-F", ends[0], "-a"], { encoding: "utf8" })).toMatch(/\shupcl\s/);
});

test("a SiK radio on a real serial port is set up when plugged in, and again after being pulled out", async () => {
  const { ends, plugIn } = cable();
  const radio = new FakeSik();
  const { link, until } = watch(linkFor("sik", { device: ends[0] }));
  const attempt = { lost: () => {}, signal: new AbortController().signal };
  for (let round = 0; round < 2; round++) {
    await until(ABSENT);
    await expectNoSpin();
    const { unplug } = await plugIn();
    const [wire, socket] = await Promise.all(
      [serialPort(ends[1], 57_600), radio.open].map((open) => open(attempt, () => false)),
    );
    wire!.onData((data) => socket!.write(data, () => {}));
    socket!.onData((data) => wire!.write(data, () => {}));
    await until(UP);
    const burst = Array.from({ length: 50 }, () => randomBytes(240));
    link.transmit(burst);
    await eventually(() => expect(radio.onAir.includes(Buffer.from(encodeCobsFrame(burst[5]!)))).toBe(true));
    await unplug();
    await wire!.close();
    radio.restart();
  }
  expect(radio.commands.filter((command) => command === "AT&W")).toHaveLength(1);
  expect(link.device?.().model).toBe("SiK 2.2 on HM-TRP");
});
