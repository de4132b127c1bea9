import { accessSync, constants, statSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import type { SerialPort } from "serialport";
import { LinkError } from "../link/link-error.js";
import type { Lines, OpenPort, Port } from "./port.js";

const PROBE_MS = 250;
/** A port that takes longer to lower RTS is closed without waiting for it. */
const UNKEY_MS = 500;
/** libuv's readable and writable flags. */
const READ_AND_WRITE = 0b11;

export interface Keying {
  /** Opening the port raises RTS for a moment. Whether that may happen under EMCON. */
  openUnderEmcon: boolean;
}

// The same words for a port that vanishes and for one that is then not found, so that it is reported once.
const absent = (device: string): LinkError =>
  new LinkError("absent", `${device} is not there. Check the cable, the modem's power and the name of the device.`);

export function serialPort(device: string, baud: number, keying?: Keying): OpenPort {
  return async ({ lost }, isSilent) => {
    const port = await open(device, baud, () => !keying || keying.openUnderEmcon || !isSilent()).catch((error: Error) =>
      Promise.reject(explain(device, error)),
    );
    const gone = (): void => lost(absent(device));
    port.on("error", gone).on("close", gone);
    const lines = linesOf(device, port);
    const probeTimer = setInterval(() => void probe(port).catch(gone), PROBE_MS);
    let closing: Promise<void> | undefined;
    return {
      name: device,
      lines,
      write: (bytes, taken) => void port.write(bytes, (error) => error ?? taken()),
      onData: (hear) => void port.on("data", hear),
      close() {
        clearInterval(probeTimer);
        return (closing ??= keying ? unkey(lines).then(() => close(port)) : close(port));
      },
    } satisfies Port;
  };
}

async function open(path: string, baudRate: number, mayRaiseRts: () => boolean): Promise<SerialPort> {
  // A mistyped path must not get frames written into some file.
  if (!statSync(path).isCharacterDevice()) throw new Error("not a serial port");
  accessSync(path, constants.R_OK | constants.W_OK);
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

function linesOf(device: string, port: SerialPort): Lines {
  const failure = ({ message }: Error): LinkError =>
    /inappropriate ioctl|invalid argument|not supported/i.test(message)
      ? new LinkError(
          "refused",
          `${device} has no control lines. Use a real serial port, or a profile without RTS, CTS and DCD.`,
        )
      : absent(device);
  // Calls run on a pool of threads, where a later one could overtake and leave RTS raised.
  let latest: Promise<unknown> = Promise.resolve();
  return {
    setRts(rts) {
      const set = (): Promise<void> =>
        // serialport raises whichever of the two is left out.
        new Promise((resolve, reject) =>
          port.set({ rts, dtr: true }, (error) => (error ? reject(failure(error)) : resolve())),
        );
      return (latest = latest.then(set, set));
    },
    read: () =>
      new Promise((resolve, reject) => port.get((error, lines) => (error ? reject(failure(error)) : resolve(lines!)))),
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
  return new LinkError("other", `${device} cannot be opened (${message.split("\n")[0]}). Check device and baud.`);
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
async function unkey(lines: Lines): Promise<void> {
  await Promise.race([lines.setRts(false).catch(() => {}), sleep(UNKEY_MS, undefined, { ref: false })]);
}

async function close(port: SerialPort): Promise<void> {
  // Closing waits for the kernel to send what it holds, unless that is flushed.
  if (port.isOpen && port.writableLength > 0) await new Promise((resolve) => port.flush(resolve));
  await new Promise((resolve) => port.close(resolve));
}
