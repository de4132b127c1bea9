import { hash } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { decodeUtf8, WilcoError, type Message, type Subscription } from "../../client/index.js";
import { clipped } from "../../common/clipped.js";
import type { Surroundings } from "../adapter.js";
import { Intake, isTakenBack } from "../intake.js";
import { whenAvailable, type Applier, type Failure, type Incoming } from "./database.js";

export const WINDOW = 1024;
/** Bounds how long the application waits for its own database. */
const BATCH_BYTES = 4 * 1024 * 1024;
const DIGEST_CHARACTERS = 12;
const AFRESH_MS = 1000;

/** The gateway took nothing back, so the records behind the bad one are still in hand, and must not be applied. */
class FailRefused extends Error {}

/** Applies what arrives, as few transactions as it can, and gives the verdicts. */
export class Receiver {
  constructor(
    private readonly surroundings: Surroundings,
    private readonly acceptFrom: ReadonlySet<string>,
    private readonly applier: Applier,
  ) {}

  /** A new subscription is handed again whatever has no verdict. */
  async run(first: Subscription<Message>, subscribe: () => Subscription<Message>): Promise<void> {
    for (let messages = first; ; messages = subscribe()) {
      try {
        return await this.drain(messages);
      } catch (error) {
        if (!(error instanceof FailRefused)) throw error;
      }
      await messages.close();
      await sleep(AFRESH_MS, undefined, { signal: this.surroundings.signal });
    }
  }

  private async drain(messages: AsyncIterable<Message>): Promise<void> {
    for await (const arrived of new Intake(messages, WINDOW)) {
      const strangers = arrived.filter(({ from }) => !this.acceptFrom.has(from));
      for (const message of strangers)
        await this.fail(message, `This station accepts no statements from ${message.from}.`);
      for (const batch of batches(arrived.filter(({ from }) => this.acceptFrom.has(from)))) await this.settle(batch);
    }
  }

  private async settle(batch: Message[]): Promise<void> {
    let messages: Message[] = [];
    const failure = await whenAvailable(this.surroundings, async (): Promise<Failure | undefined> => {
      messages = batch.filter((message) => !isTakenBack(message));
      return messages.length > 0 ? this.applier.apply(messages.map(incoming)) : undefined;
    });
    if (!failure) {
      for (const message of messages) message.pass().catch((error: unknown) => this.refused(error));
    } else if (failure.index === 0 || messages.length === 1) {
      await this.fail(messages[0]!, failure.reason);
      await this.settle(messages.slice(1));
    } else {
      // A record fails only at the head of a transaction, so that its verdict does not depend on what arrived with it.
      const split = failure.index ?? messages.length >> 1;
      await this.settle(messages.slice(0, split));
      await this.settle(messages.slice(split));
    }
  }

  private async fail(message: Message, reason: string): Promise<void> {
    if (isTakenBack(message)) return;
    const { id, from } = message;
    // The reason can quote the statement, so it goes only to its sender.
    await message.fail(clipped(reason) || "The database gave no reason.").then(
      () => this.surroundings.log.warn({ id, from }, "a record failed"),
      (error: unknown) => {
        this.refused(error);
        throw new FailRefused();
      },
    );
  }

  /** The gateway hands the record over again if it still wants a verdict, and gets the same one. */
  private refused(error: unknown): void {
    if (error instanceof WilcoError && (error.code === "closed" || error.code === "out_of_order")) return;
    this.surroundings.log.warn({}, `a verdict was refused: ${(error as Error).message}`);
  }
}

function incoming({ id, format, bytes, withdrawn }: Message): Incoming {
  const digest = hash("sha256", bytes, "base64").slice(0, DIGEST_CHARACTERS);
  const refused = (refusal: string): Incoming => ({ id, digest, statement: "", refusal });
  if (withdrawn) return refused(`It was ${withdrawn} before it was applied.`);
  const statement = format === "json" ? undefined : decodeUtf8(bytes);
  // SQLite would stop at a NUL, and PostgreSQL takes none.
  if (statement === undefined || statement.includes("\0")) return refused("The body is not SQL in UTF-8 text.");
  return { id, digest, statement };
}

function* batches(messages: Message[]): Generator<Message[]> {
  let [batch, bytes]: [Message[], number] = [[], 0];
  for (const message of messages) {
    batch.push(message);
    bytes += (message.body as { length?: number } | null)?.length ?? 0;
    if (bytes < BATCH_BYTES) continue;
    yield batch;
    [batch, bytes] = [[], 0];
  }
  if (batch.length > 0) yield batch;
}
