import { execFileSync, spawn, type ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, lstatSync, openSync, readlinkSync, readSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { tempDir } from "../../rigs/system/temp-dir.js";
import { until } from "../../rigs/system/waiting.js";

const SAMPLE_RATE = 48_000;
/** The channel cuts a full-scale tone to a quarter, which leaves room for noise. */
const GAIN = 0.25;
const SIGNAL_RMS = (GAIN * 32_767) / Math.SQRT2;
/** No sound for this long ends a transmission. */
const UNKEYED_SAMPLES = SAMPLE_RATE / 20;

/** Dire Wolf points this at its pty, and leaves it behind. */
const PTY_LINK = "/tmp/kisstnc";

export interface RigOptions {
  /** Signal to noise over 24 kHz. Frames of 100 bytes start to be lost at -1, and none is left at -4. */
  snrDb?: number;
  /** A command that enters a network namespace, for KISS over TCP: Dire Wolf listens on every interface. Unset: ptys. */
  namespace?: string[];
}

/** A real Dire Wolf, with a FIFO for its loudspeaker and its standard input for a microphone. */
export class DireWolf {
  log = "";
  /** Samples that it has sent, in all. */
  private samplesSent = 0;
  private quietSamples = Infinity;
  keyUps = 0;
  private child!: ChildProcessWithoutNullStreams;
  private readonly speaker: number;

  constructor(
    private readonly dir: string,
    private readonly port: number,
    private readonly namespace: string[] | undefined,
  ) {
    const fifo = join(dir, "speaker");
    execFileSync("mkfifo", [fifo]);
    // For reading and writing, so that neither side waits in open and the reader never meets the end of the file.
    this.speaker = openSync(fifo, constants.O_RDWR | constants.O_NONBLOCK);
    writeFileSync(join(dir, "alsa"), `pcm.air { type file; slave.pcm { type null }; file "${fifo}"; format "raw" }\n`);
    const lines = ["ADEVICE stdin air", `ARATE ${SAMPLE_RATE}`, "ACHANNELS 1", "CHANNEL 0", "MYCALL N0CALL"];
    lines.push("MODEM 1200", "AGWPORT 0", `KISSPORT ${namespace ? port : 0}`, "");
    writeFileSync(join(dir, "direwolf.conf"), lines.join("\n"));
  }

  /** The settings by which a link reaches it. */
  get attachment() {
    return this.namespace ? { tcp: `127.0.0.1:${this.port}` } : { device: /\/dev\/pts\/\d+/.exec(this.log)?.[0] };
  }

  get airMs() {
    return (this.samplesSent * 1000) / SAMPLE_RATE;
  }

  get keyed() {
    return this.quietSamples < UNKEYED_SAMPLES;
  }

  /** Dire Wolf prints each frame after its channel: `[0L]` if it sends it, `[0]` or `[0.N]` if it hears it. */
  get framesSent() {
    return this.log.match(/^\[0[LH]\] /gm)?.length ?? 0;
  }

  get framesHeard() {
    return this.log.match(/^\[0(\.\d+)*\] /gm)?.length ?? 0;
  }

  async start() {
    const direwolf = ["stdbuf", "-oL", "direwolf", "-c", "direwolf.conf", "-t", "0", "-q", "hd"];
    const [command, ...args] = this.namespace ? [...this.namespace, ...direwolf] : [...direwolf, "-p"];
    const from = this.log.length;
    const env = { ...process.env, ALSA_CONFIG_PATH: join(this.dir, "alsa") };
    const child = (this.child = spawn(command!, args, { cwd: this.dir, env }));
    // It prints the frames' bytes as they are, which is no valid UTF-8.
    for (const output of [child.stdout, child.stderr])
      output.setEncoding("latin1").on("data", (text) => (this.log += text));
    child.stdin.on("error", () => undefined);
    const ready = this.namespace ? /Ready to accept KISS TCP/ : /available on \/dev\/pts\/\d+\s/;
    await until(() => {
      if (child.exitCode !== null) throw new Error(`Dire Wolf did not start: ${this.log}`);
      return ready.test(this.log.slice(from));
    });
  }

  async kill() {
    if (this.child.kill("SIGKILL")) await once(this.child, "close");
  }

  async remove() {
    const isOurs =
      lstatSync(PTY_LINK, { throwIfNoEntry: false })?.isSymbolicLink() &&
      readlinkSync(PTY_LINK) === this.attachment.device;
    if (isOurs) rmSync(PTY_LINK, { force: true });
    await this.kill();
    closeSync(this.speaker);
  }

  /** What it transmits in the next `samples`: fewer if it stops, none if it is not keyed. */
  transmission(samples: number) {
    const audio = new Int16Array(samples);
    let length = 0;
    try {
      length = readSync(this.speaker, audio) / 2;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== "EAGAIN") throw error;
    }
    if (length > 0 && !this.keyed) this.keyUps++;
    this.quietSamples = length > 0 ? 0 : this.quietSamples + samples;
    this.samplesSent += length;
    return audio.subarray(0, length);
  }

  hear(audio: Int16Array) {
    this.child.stdin.write(new Uint8Array(audio.buffer));
  }
}

/** Modems at 1200 baud on one half-duplex audio channel, which runs in real time and adds seeded white noise. */
export async function direWolves(count: number, { snrDb = Infinity, namespace }: RigOptions = {}) {
  const modems = Array.from({ length: count }, (_, at) => new DireWolf(tempDir(), 8001 + at, namespace));
  const channel = { modems, snrDb };
  let seed = 41;
  const chance = () => ((seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0) + 1) / 2 ** 32;
  const gaussian = () => Math.sqrt(-2 * Math.log(chance())) * Math.cos(2 * Math.PI * chance());

  const starting = modems.map((modem) => modem.start());
  const beganAtMs = performance.now();
  let clock = 0;
  const timer = setInterval(() => {
    const due = Math.floor(((performance.now() - beganAtMs) * SAMPLE_RATE) / 1000) - clock;
    clock += due;
    // After a stall, more than a FIFO holds would put a hole in a transmission. The channel runs late instead.
    const samples = Math.min(due, SAMPLE_RATE / 4);
    if (samples === 0) return;
    const noiseRms = SIGNAL_RMS / 10 ** (channel.snrDb / 20);
    const sent = modems.map((modem) => modem.transmission(samples));
    for (const [at, modem] of modems.entries()) {
      const heard = new Int16Array(samples);
      // A station is deaf while it transmits.
      for (let sample = sent[at]!.length; sample < samples; sample++) {
        let level = noiseRms && noiseRms * gaussian();
        for (const audio of sent) if (sample < audio.length) level += GAIN * audio[sample]!;
        heard[sample] = Math.max(-32_768, Math.min(32_767, level));
      }
      modem.hear(heard);
    }
  }, 10);
  onTestFinished(async () => {
    clearInterval(timer);
    await Promise.all(modems.map((modem) => modem.remove()));
  });
  await Promise.all(starting);
  return channel;
}
