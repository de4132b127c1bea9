import { randomBytes } from "node:crypto";
import { AckPolicy, jetstream, jetstreamManager } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";
import { createNats } from "../test/rigs/nats/server.js";
import { BODY_BYTES, MESSAGES, OUTSTANDING, WARM_UP, WINDOW } from "./load.js";

/** Messages a second on one nats-server with a file store: each is published, consumed, and its acknowledgement confirmed. */
export async function jetStreamRate(): Promise<number> {
  const nats = await createNats(1);
  await nats.start();
  const connection = await connect({ servers: nats.urls });
  try {
    const manager = await jetstreamManager(connection);
    await manager.streams.add({ name: "bench", subjects: ["bench"] });
    await manager.consumers.add("bench", {
      durable_name: "unit",
      ack_policy: AckPolicy.Explicit,
      max_ack_pending: WINDOW,
    });
    const stream = jetstream(connection, { timeout: 60_000 });
    const pool = randomBytes((WARM_UP + MESSAGES) * BODY_BYTES);
    let [sent, settled, beganAtMs] = [0, 0, 0];
    const publish = (): void => {
      if (sent === WARM_UP + MESSAGES) return;
      void stream.publish("bench", pool.subarray(sent * BODY_BYTES, ++sent * BODY_BYTES), { msgID: String(sent) });
    };
    const messages = await (await stream.consumers.get("bench", "unit")).consume({ max_messages: WINDOW });
    for (let first = 0; first < OUTSTANDING; first++) publish();
    for await (const message of messages) {
      void message.ackAck({ timeout: 60_000 }).then(() => {
        if (++settled === WARM_UP) beganAtMs = performance.now();
        if (settled === WARM_UP + MESSAGES) messages.stop();
        publish();
      });
    }
    return (1000 * MESSAGES) / (performance.now() - beganAtMs);
  } finally {
    await connection.close();
    await nats.close();
  }
}
