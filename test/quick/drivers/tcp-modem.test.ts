import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { fakeModem, linkFor, watch } from "../../rigs/drivers/links.js";
import { hex, unhex } from "../../rigs/protocol/hex.js";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { eventually } from "../../rigs/system/waiting.js";

test("a TNC that is off at first and restarts later is reported once each time, and set up afresh", async () => {
  const modem = await fakeModem();
  await modem.powerOff();
  const { link, until, states, frames, events } = watch(linkFor("kiss", { tcp: modem.address }));
  for (const payload of ["01", "02"]) {
    await until(/No modem answers/);
    link.transmit([unhex("ee")]);
    await sleep(1200); // room for retries, which must add no report
    await modem.powerOn();
    await until(/^up$/);
    link.transmit([unhex(payload)]);
    await eventually(() => expect(hex(modem.received())).toBe(`c0011ec0c0023fc0c00302c0c000${payload}c0`));
    await modem.send(unhex(`c0 00 ${payload} c0 00 99`));
    await eventually(() => expect(frames().at(-1)).toBe(payload));
    if (payload === "01") await modem.powerOff();
  }
  expect(states().map((state) => state === "up")).toEqual([false, true, false, true]);
  expect(frames()).toEqual(["01", "02"]);
  expect(events.flatMap((event) => (event.kind === "down" ? event.fault : []))).toEqual(["absent", "absent"]);
});

test("a device that is an ordinary file is never written to", async () => {
  const device = join(tempDir(), "notes.txt");
  writeFileSync(device, "keep me");
  const { link, until } = watch(linkFor("kiss", { device }));
  await until(/not a serial port/);
  link.transmit([unhex("01")]);
  expect(readFileSync(device, "utf8")).toBe("keep me");
});
