import { accessSync, constants, existsSync, readFileSync, statSync, type Stats } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import type { SerialPort } from "serialport";
import { LinkError } from "../link/link-error.js";
import type { OpenPort, Port } from "./port.js";
import { absent, NoLines, SerialLines } from "./serial-lines.js";

const PROBE_MS = 250;
/** A port that takes longer to lower RTS is closed without waiting for it. */
const UNKEY_MS = 500;
/** libuv's readable and writable flags. */
const READ_AND_WRITE = 0b11;
const LOCKS = "/proc/locks";

/** What RTS is for. Linux raises it, and DTR, whenever a port is opened. */
export type Rts =
  | { use: "low" | "high" }
  /** `openUnderEmcon`: whether the radio may be keyed for the moment of opening. */
  | { use: "keying"; openUnderEmcon: boolean }
  /**
   * A development board takes DTR without RTS for its boot button, and may say nothing without DTR. So both are high,
   * but under EMCON both are low until the device is known or is written to.
   */
  | { use: "board"; isKnown: () => boolean };

export function serialPort(device: string, baud: number, rts: Rts = { use: "low" }): OpenPort {
  /** Each opening keys a radio for a moment, so a fault that must recur is only repeated, until the device is replugged. */
  let lasting: { error: LinkError; node: string } | undefined;
  return async ({ lost }, isSilent) => {
    let node = "";
    try {
      const stats = checkDevice(device);
      node = `${stats.rdev} ${stats.ino} ${stats.birthtimeMs}`;
      if (lasting?.node === node) throw lasting.error;
      const port = await open(device, baud, () => rts.use !== "keying" || rts.openUnderEmcon || !isSilent());
      return await attach(device, port, rts, isSilent(), lost);
    } catch (thrown) {
      const error = explain(device, thrown as Error);
      if (error.fault === "refused") lasting = { error, node };
      throw error;
    }
  };
}

/** Finds what can be found without opening the port. */
function checkDevice(path: string): Stats {
  const stats = statSync(path);
  // A mistyped path must not get frames written into some file.
  if (!stats.isCharacterDevice()) throw new Error("not a serial port");
  accessSync(path, constants.R_OK | constants.W_OK);
  // Opening another program's port raises RTS, and closing it again does not lower it.
  if (isLocked(stats)) throw new Error("cannot lock port");
  return stats;
}

function isLocked({ dev, ino }: Stats): boolean {
  const [major, minor] = [(dev >> 8) & 0xfff, (dev & 0xff) | ((dev >>> 12) & 0xfff00)];
  const file = [major, minor].map((number) => number.toString(16).padStart(2, "0")).join(":");
  return existsSync(LOCKS) && new RegExp(`FLOCK .* ${file}:${ino} `).test(readFileSync(LOCKS, "utf8"));
}

async function open(path: string, baudRate: number, mayRaiseRts: () => boolean): Promise<SerialPort> {
  // Loaded here: it is native code and 15 MB, which a station with no serial link does without.
  const { SerialPort } = await import("serialport");
  if (!mayRaiseRts()) {
    throw new LinkError(
      "emcon",
      `${path} stays closed during radio silence, because opening it raises RTS and would key the radio for a moment. ` +
        "If the radio cannot transmit then, set openUnderEmcon: true.",
    );
  }
  // With hupcl the kernel lowers RTS when the process ends, however it ends.
  const port = new SerialPort({ path, baudRate, hupcl: true, rtscts: false, autoOpen: false });
  await promisify(port.open.bind(port))();
  return port;
}

async function attach(
  device: string,
  port: SerialPort,
  rts: Rts,
  isSilent: boolean,
  lost: (error: unknown) => void,
): Promise<Port> {
  const gone = (): void => lost(absent(device));
  port.on("error", gone);
  const lines = new SerialLines(device, port);
  // Only keying needs a port to have control lines.
  const set = (high: boolean, dtr?: boolean): Promise<void> =>
    lines.set(high, dtr).catch((error: LinkError) => {
      if (rts.use === "keying" || !(error instanceof NoLines)) throw error;
    });
  /** Whether both lines stay low until the first write. */
  const rests = rts.use === "board" && isSilent && !rts.isKnown();
  if (rests || rts.use === "low" || rts.use === "keying") {
    await set(false, !rests).catch((error: Error) => close(port).then(() => Promise.reject(error)));
  }
  port.on("close", gone);
  const probeTimer = setInterval(() => void probe(port).catch(gone), PROBE_MS);
  let waking: Promise<void> | undefined;
  let closing: Promise<void> | undefined;
  return {
    name: device,
    lines: {
      key: async (on) => (rts.use === "keying" ? lines.set(on) : undefined),
      cts: async () => (await lines.read()).cts,
      dcd: async () => (await lines.read()).dcd,
    },
    write(bytes, taken) {
      const write = (): void => void port.write(bytes, (error) => error ?? taken());
      if (rests) void (waking ??= set(true)).then(write, lost);
      else write();
    },
    onData: (hear) => void port.on("data", hear),
    close() {
      clearInterval(probeTimer);
      return (closing ??= rts.use === "keying" ? unkey(lines).then(() => close(port)) : close(port));
    },
  };
}

/** serialport gives no error codes, only the system's text. */
function explain(device: string, error: Error): LinkError {
  if (error instanceof LinkError) return error;
  const { message } = error;
  if (/no such (file|device)|input\/output error/i.test(message)) return absent(device);
  if (/permission denied|operation not permitted/i.test(message)) {
    return new LinkError(
      "denied",
      `This user may not open ${device}. Add it to the group that owns the port, usually dialout.`,
    );
  }
  if (/cannot lock port|resource busy/i.test(message)) {
    return new LinkError("busy", `${device} is in use by another program. Stop that program, or choose another port.`);
  }
  const fault = /baud rate/i.test(message) ? "refused" : "other";
  return new LinkError(fault, `${device} cannot be opened (${message.split("\n")[0]}). Check device and baud.`);
}

/** Rejects if the device is gone. serialport can miss that in mid-traffic, and then spins on empty reads. */
async function probe(port: SerialPort): Promise<void> {
  const binding = port.port;
  if (process.platform !== "linux" || !binding?.isOpen) return;
  // Its poller forgets a waiting write when a read starts to wait, and the other way round.
  if (port.writableLength > 0 && "poller" in binding) binding.poller.poll(READ_AND_WRITE);
  await binding.getBaudRate();
}

/** Closing lowers RTS too, but only after the kernel has sent what it holds. */
async function unkey(lines: SerialLines): Promise<void> {
  await Promise.race([lines.set(false).catch(() => {}), sleep(UNKEY_MS, undefined, { ref: false })]);
}

async function close(port: SerialPort): Promise<void> {
  // Closing waits for the kernel to send what it holds, unless that is flushed.
  if (port.isOpen && port.writableLength > 0) await new Promise((resolve) => port.flush(resolve));
  await new Promise((resolve) => port.close(resolve));
}
