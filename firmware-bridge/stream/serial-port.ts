import { statSync } from "node:fs";
import type { SerialPort } from "serialport";
import type { OpenPort, Port } from "./port.js";

const PROBE_MS = 250;
/** libuv's readable and writable flags. */
const READ_AND_WRITE = 0b11;

export function serialPort(device: string, baud: number): OpenPort {
  // The same words for a port that vanishes and for one that is then not found, so that it is reported once.
  const absent = `${device} is not there. Check the cable, the modem's power and the name of the device.`;
  return async ({ lost }) => {
    let port: SerialPort;
    try {
      port = await open(device, baud);
    } catch (error) {
      throw new Error(explain(device, (error as Error).message) ?? absent, { cause: error });
    }
    port.on("error", () => lost(absent));
    port.on("close", () => lost(absent));
    const probeTimer = setInterval(() => void probe(port).catch(() => lost(absent)), PROBE_MS);
    let closing: Promise<void> | undefined;
    return {
      name: device,
      write: (bytes, taken) => void port.write(bytes, (error) => error ?? taken()),
      onData: (hear) => void port.on("data", hear),
      close() {
        clearInterval(probeTimer);
        return (closing ??= close(port));
      },
    } satisfies Port;
  };
}

async function open(path: string, baudRate: number): Promise<SerialPort> {
  // A mistyped path must not get frames written into some file.
  if (!statSync(path).isCharacterDevice()) throw new Error("not a serial port");
  // Loaded here: it is native code and 15 MB, which a station with no serial link does without.
  const { SerialPort } = await import("serialport");
  const port = new SerialPort({ path, baudRate, autoOpen: false });
  await new Promise<void>((resolve, reject) => port.open((error) => (error ? reject(error) : resolve())));
  return port;
}

/** serialport gives no error codes, only the system's text. Undefined means that the device is absent. */
function explain(device: string, message: string): string | undefined {
  if (/no such (file|device)|input\/output error/i.test(message)) return undefined;
  if (/permission denied/i.test(message)) {
    return `This user may not open ${device}. Add it to the group that owns the port, usually dialout.`;
  }
  if (/cannot lock port|resource busy/i.test(message)) {
    return `${device} is in use by another program. Stop that program, or choose another port.`;
  }
  return `${device} cannot be opened (${message.split("\n")[0]}). Check device and baud.`;
}

/** Rejects if the device is gone. serialport can miss that in mid-traffic, and then spins on empty reads. */
async function probe(port: SerialPort): Promise<void> {
  const binding = port.port;
  if (process.platform !== "linux" || !binding?.isOpen) return;
  // Its poller forgets a waiting write when a read starts to wait, and the other way round.
  if (port.writableLength > 0 && "poller" in binding) binding.poller.poll(READ_AND_WRITE);
  await binding.getBaudRate();
}

async function close(port: SerialPort): Promise<void> {
  // Closing waits for the kernel to send what it holds, unless that is flushed.
  if (port.isOpen && port.writableLength > 0) await new Promise((resolve) => port.flush(resolve));
  await new Promise((resolve) => port.close(resolve));
}
