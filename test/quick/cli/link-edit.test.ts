import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { listPorts, settleDevice } from "../../../src/config/serial-ports.js";
import { tempDir } from "../../rigs/system/temp-dir.js";

test("each port is offered once, by its most stable name", () => {
  const root = tempDir();
  const put = (path: string, make: (at: string) => void) => {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    make(join(root, path));
  };
  for (const name of ["USB0", "USB1", "ACM0", "S0", "S1", "1"]) put(`dev/tty${name}`, (at) => writeFileSync(at, ""));
  const links = { "by-id/ftdi": "USB1", "by-id/gone": "USB7", "by-path/1.1": "USB0", "by-path/1.2": "USB1" };
  for (const [name, to] of Object.entries(links)) put(`dev/serial/${name}`, (at) => symlinkSync(`../../tty${to}`, at));
  for (const [name, text] of Object.entries({
    "ttyS0/type": "4\n",
    "ttyS1/type": "0\n",
    "console/active": "tty0 ttyS0\n",
  }))
    put(`sys/class/tty/${name}`, (at) => writeFileSync(at, text));
  expect(listPorts(root).map(({ path, console }) => path.slice(root.length) + (console ? " console" : ""))).toEqual([
    "/dev/serial/by-id/ftdi",
    "/dev/serial/by-path/1.1",
    "/dev/ttyACM0",
    "/dev/ttyS0 console",
  ]);

  put("dev/ttyUSB5", (at) => symlinkSync("/dev/null", at));
  expect(settleDevice("ttyUSB5", root).note).toContain("may name another adapter");
  put("dev/serial/by-id/tnc", (at) => symlinkSync("../../ttyUSB5", at));
  expect(settleDevice(join(root, "dev/ttyUSB5"), root).path).toBe(join(root, "dev/serial/by-id/tnc"));
});
