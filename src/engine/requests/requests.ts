import type { Handlers, Module } from "../base/index.js";
import type { RequestsNeeds } from "./needs.js";
import { Replying } from "./replying.js";
import { Waits } from "./waits.js";

/** Joins the outbox and the inbox for messages that answer other messages. It stores nothing of its own. */
export class Requests implements Module {
  readonly methods = {
    send: (params, { application }) => ({ id: this.replying.send(params, application) }),
    reply: (params, caller) => ({ id: this.replying.reply(params, caller) }),
    request: (params, caller) => {
      if (params.replyTo !== undefined)
        this.needs.inbox.ownership.toAnswer(params.replyTo, caller.application, params.topic);
      return this.waits.request(params, caller);
    },
    abandon: ({ id }, { application }) => this.waits.abandon(id, application),
  } satisfies Partial<Handlers>;
  private readonly replying: Replying;
  private readonly waits: Waits;

  constructor(private readonly needs: RequestsNeeds) {
    this.replying = new Replying(needs);
    this.waits = new Waits(needs);
  }

  /** Whether an answer to the message `id` goes only to its sender, on its topic. */
  goesBack(id: string, to: string[], topic: string, application: string): boolean {
    return this.replying.wayBack(id, to, topic, application) !== undefined;
  }

  advance(): void {
    this.waits.advance();
  }

  closed(connection: number): void {
    this.waits.closed(connection);
  }
}
