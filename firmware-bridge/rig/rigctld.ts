import type { Socket } from "node:net";
import { dial } from "../link/dial.js";
import { LinkError } from "../link/link-error.js";

/** Hamlib tries a radio several times before it gives up. */
const ANSWER_MS = 5000;
const MAX_LINE_BYTES = 200;
const REPORT = /^RPRT (-?\d+)$/;
/** Hamlib's error codes. */
const UNSUPPORTED = [-4, -11];
const RADIO_IS_MUTE = [-5, -6, -8, -13, -14, -20];

interface Question {
  /** What each line of the answer looks like. An order has only a report. */
  shapes: RegExp[];
  lines: string[];
  settle(answer: string[] | number | LinkError): void;
}

/** One connection to Hamlib's rigctld. A command is written at once, so that unkeying waits behind no answer. */
export class Rigctld {
  readonly name: string;
  /** A rigctld that was started with --vfo wants one named in each command. */
  private vfo: string[] = [];
  private readonly questions: Question[] = [];
  private unfinished = "";
  private failure: LinkError | undefined;

  private constructor(
    readonly address: string,
    readonly socket: Socket,
    private readonly lost: (error: LinkError) => void,
  ) {
    this.name = `rigctld at ${address}`;
    socket.on("data", (bytes) => this.hear(bytes.toString("latin1")));
  }

  /** Writes nothing. `lost` gets the fault that ends the connection. */
  static async connect(address: string, signal: AbortSignal, lost: (error: LinkError) => void): Promise<Rigctld> {
    const absent = new LinkError(
      "absent",
      `No rigctld answers at ${address}. Check that it is running, and the address under rig.`,
    );
    const socket = await dial(address, signal, absent);
    const server = new Rigctld(address, socket, lost);
    socket.on("close", () => server.fail(absent));
    return server;
  }

  /** Resolves if the server is a rigctld. The question does not reach the radio. */
  async greet(): Promise<void> {
    const answer = await this.exchange("\\chk_vfo\n", [/^(CHKVFO )?[01]$/]);
    if (typeof answer !== "number" && answer[0]!.endsWith("1")) this.vfo = ["currVFO"];
  }

  line(command: string, ...values: (string | number)[]): string {
    return `${[command, ...this.vfo, ...values].join(" ")}\n`;
  }

  /** `what` names the order in a refusal, as in "key the radio". */
  async order(what: string, command: string, ...values: (string | number)[]): Promise<void> {
    const code = await this.exchange(this.line(command, ...values), []);
    if (code !== 0) throw this.refusal(what, code as number);
  }

  /** Resolves with undefined if the radio cannot tell. */
  async ask(what: string, command: string, ...shapes: RegExp[]): Promise<string[] | undefined> {
    const answer = await this.exchange(this.line(command), shapes);
    if (typeof answer !== "number") return answer;
    if (UNSUPPORTED.includes(answer)) return undefined;
    throw this.refusal(what, answer);
  }

  /** What was written is still delivered: a rigctld that hangs may yet come to it. */
  close(): void {
    this.fail(new LinkError("other", "The link is closed."), () => {});
    this.socket.destroySoon();
  }

  private exchange(line: string, shapes: RegExp[]): Promise<string[] | number> {
    if (this.socket.writable) this.socket.write(line);
    if (this.failure) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => {
      const advice = "Check that it is rigctld, and the radio's power and control cable.";
      const timer = setTimeout(
        () => this.fail(new LinkError("mute", `The server at ${this.address} does not answer. ${advice}`)),
        ANSWER_MS,
      );
      const settle: Question["settle"] = (answer) => {
        clearTimeout(timer);
        if (answer instanceof LinkError) reject(answer);
        else resolve(answer);
      };
      this.questions.push({ shapes, lines: [], settle });
    });
  }

  private hear(text: string): void {
    if (this.failure) return;
    const lines = (this.unfinished + text).split("\n");
    const areShort = lines.every((line) => line.length <= MAX_LINE_BYTES);
    this.unfinished = lines.pop()!;
    if (areShort && lines.every((line) => this.take(line.trim()))) return;
    this.fail(
      new LinkError("garbled", `The server at ${this.address} does not speak as rigctld. Check the address under rig.`),
    );
  }

  /** Returns false for a line that answers nothing. */
  private take(line: string): boolean {
    const question = this.questions[0];
    if (!question) return false;
    const { shapes, lines } = question;
    const code = REPORT.exec(line)?.[1];
    if (code === undefined && !shapes[lines.length]?.test(line)) return false;
    if (code === undefined && lines.push(line) < shapes.length) return true;
    this.questions.shift();
    question.settle(code === undefined ? lines : Number(code));
    return true;
  }

  private refusal(what: string, code: number): LinkError {
    if (RADIO_IS_MUTE.includes(code)) {
      const advice = "Check the radio's power and control cable, and rigctld's model and speed.";
      return new LinkError("mute", `The radio does not answer ${this.name} (Hamlib error ${code}). ${advice}`);
    }
    const advice = "Check the settings under rig, and rigctld's model and --ptt-type.";
    return new LinkError("refused", `${this.name} would not ${what} (Hamlib error ${code}). ${advice}`);
  }

  private fail(error: LinkError, report = this.lost): void {
    if (this.failure) return;
    this.failure = error;
    report(error);
    for (const question of this.questions.splice(0)) question.settle(error);
  }
}
