import { spawn } from "node:child_process";
import { once } from "node:events";
import { promisify } from "node:util";
import type { SerialPort } from "serialport";
import { LinkError } from "../link/link-error.js";

const LINUX = { TIOCMSET: 0x5418, DTR: 0x2, RTS: 0x4, EINVAL: 22, ENOTTY: 25, EPIPE: 32, EOPNOTSUPP: 95 };
/** Makes one ioctl on descriptor 3, and exits with its errno. Node has no ioctl, and every Debian has perl. */
const IOCTL = 'my $bits = pack "i", $ARGV[1]; open(PORT, "+<&=3") && ioctl(PORT, $ARGV[0], $bits) or exit $!';
const IOCTL_MS = 2000;

// The same words for a port that vanishes and for one that is then not found, so that it is reported once.
export const absent = (device: string): LinkError =>
  new LinkError("absent", `${device} is not there. Check the cable, the modem's power and the name of the device.`);

/** The port has no control lines, as a pty and some USB devices have none. */
export class NoLines extends LinkError {
  constructor(device: string) {
    super("refused", `${device} has no control lines. Use a real serial port, or a profile without RTS, CTS and DCD.`);
  }
}

/** The control lines of an open serial port. Calls reject with a LinkError, which is `refused` if trying again cannot help. */
export class SerialLines {
  /** serialport clears break before it sets a line, and gives up on an adapter that has no break, such as a CH343. */
  private hasBreak = true;
  /** Calls run on a pool of threads, where a later one could overtake and leave RTS raised. */
  private latest: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly device: string,
    private readonly port: SerialPort,
  ) {}

  /** Both at once, because an ESP32 board restarts if it sees RTS without DTR. */
  set(rts: boolean, dtr = true): Promise<void> {
    const set = (): Promise<void> => this.setNow(rts, dtr);
    return (this.latest = this.latest.then(set, set));
  }

  async read(): Promise<{ cts: boolean; dcd: boolean }> {
    const lines = await promisify(this.port.get.bind(this.port))().catch(({ message }: Error) => {
      throw /inappropriate ioctl|invalid argument|not supported/i.test(message)
        ? new NoLines(this.device)
        : absent(this.device);
    });
    return lines!;
  }

  private async setNow(rts: boolean, dtr: boolean): Promise<void> {
    if (this.hasBreak && !(await new Promise((resolve) => this.port.set({ rts, dtr }, resolve)))) return;
    this.hasBreak = false;
    await this.read();
    await this.setByIoctl((rts ? LINUX.RTS : 0) | (dtr ? LINUX.DTR : 0));
  }

  private async setByIoctl(bits: number): Promise<void> {
    const fd = this.port.port?.fd;
    if (typeof fd !== "number") throw absent(this.device);
    if (process.platform !== "linux") throw new NoLines(this.device);
    const perl = spawn("perl", ["-e", IOCTL, `${LINUX.TIOCMSET}`, `${bits}`], {
      stdio: ["ignore", "ignore", "ignore", fd],
      timeout: IOCTL_MS,
    });
    const [errno] = (await once(perl, "exit").catch(({ code, message }: NodeJS.ErrnoException) => {
      const why = `${this.device} has an adapter whose RTS can be set only with perl`;
      throw code === "ENOENT"
        ? new LinkError("refused", `${why}. Install perl and restart the gateway, or use another adapter.`)
        : new LinkError("other", `${why}, which did not start (${message}).`);
    })) as [number | null];
    if (errno === 0) return;
    // EPIPE comes from a USB device that does not know the request.
    if ([LINUX.EINVAL, LINUX.ENOTTY, LINUX.EPIPE, LINUX.EOPNOTSUPP].includes(errno!)) throw new NoLines(this.device);
    throw new LinkError("stalled", `${this.device} did not let RTS be set. Check the cable, or use another adapter.`);
  }
}
