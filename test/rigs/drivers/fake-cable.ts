import { LinkError } from "../../../firmware-bridge/link/link-error.js";
import { resolveSettings } from "../../../firmware-bridge/profiles/resolve.js";
import type { OpenPort } from "../../../firmware-bridge/stream/port.js";
import { createRadioLink, watch } from "./links.js";
import { pass } from "./virtual-time.js";

/** A serial port as Linux gives it, with a device at the far end. RTS rises for a moment when it opens, and falls when it closes. */
export class FakeCable {
  pluggedIn = true;
  stalled = false;
  cts = false;
  dcd = false;
  rts = false;
  attempts = 0;
  lineReads = 0;
  written = Buffer.alloc(0);
  /** Bytes from the device to the box. */
  say: (data: Uint8Array | string) => void = () => {};
  private lost: (error: LinkError) => void = () => {};
  private readonly absent = new LinkError("absent", "the fake is not there");

  protected receive?(data: Uint8Array): void;
  protected rtsChanged() {}

  unplug() {
    this.pluggedIn = false;
    this.lost(this.absent);
  }

  readLines() {
    this.lineReads++;
    return Promise.resolve({ cts: this.cts, dcd: this.dcd });
  }

  readonly open: OpenPort = async ({ lost }) => {
    this.attempts++;
    if (!this.pluggedIn) throw this.absent;
    this.lost = lost;
    this.setRts(true);
    this.setRts(false);
    return {
      name: "the fake",
      lines: {
        key: async (on) => this.setRts(on),
        cts: async () => (await this.readLines()).cts,
        dcd: async () => (await this.readLines()).dcd,
      },
      write: (data, taken) => {
        if (this.stalled) return;
        this.written = Buffer.concat([this.written, data]);
        queueMicrotask(() => {
          taken();
          this.receive?.(data);
        });
      },
      onData: (hear) => (this.say = (data) => hear(Buffer.from(data))),
      close: async () => {
        this.say = () => {};
        this.setRts(false);
      },
    };
  };

  private setRts(on: boolean) {
    if (on === this.rts) return;
    this.rts = on;
    this.rtsChanged();
  }
}

export async function attach(cable: FakeCable, profile: string, overrides = {}, { silent = false } = {}) {
  const warnings: string[] = [];
  const settings = resolveSettings(profile, overrides);
  const link = createRadioLink(settings, cable.open, (text) => warnings.push(text));
  if (silent) await link.silence(true);
  const watched = watch(link);
  await pass(0);
  const story = () => watched.events.flatMap((e) => (e.kind === "up" ? "up" : e.kind === "down" ? e.fault! : []));
  const carriers = () => watched.events.flatMap((event) => (event.kind === "carrier" ? event.busy : []));
  return { ...watched, link, warnings, story, carriers };
}
