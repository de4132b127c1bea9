// Writes worn-0.3.0.json.gz from a checkout of that release: two simulated stores that long use has filled.
import { writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gzipSync } from "node:zlib";
import type * as Simulator from "../../../src/sim/index.js";
import { carryStick } from "../sim/courier.js";

const { simulate, MINUTE } = (await import(join(resolve(process.argv[2]), "src/sim/index.ts"))) as typeof Simulator;
const { hq, alpha, time } = simulate(["hq", "alpha"], { ip: {}, maxStoreBytes: 2 ** 18 });

alpha.powerOff();
await hq.send(alpha, "early", { topic: "early" });
let stick: string[] = [];
carryStick(hq, (records) => (stick = records));
await time.runFor(MINUTE);
alpha.powerOn();
for (const topic of ["early", "records"]) alpha.consume({ topic });
for (let at = 0; at < 100; at++) {
  await alpha.call("listen", { listener: `n${at}`, unicastFrom: ["*"] });
  await alpha.call("unlisten", { listener: `n${at}` });
}
for (let at = 0; at < 450; at++) {
  await hq.settled(await hq.send(alpha, "row", { topic: "records", retain: true }));
  await hq.call("forget", { topic: "records" });
}
let refused: string | undefined;
for (let at = 0; refused === undefined; at++) {
  alpha.consume({ topic: `t${at}` });
  const id = await hq.send(alpha, "x", { topic: `t${at}` });
  await time.runFor(MINUTE);
  if ((await hq.statusOf(id)).status === "pending") refused = id;
}

const stores = [hq, alpha].map(({ store }) =>
  [...store.snapshot()].map(([key, value]) => [key, Buffer.from(value).toString("base64")]),
);
writeFileSync(new URL("worn-0.3.0.json.gz", import.meta.url), gzipSync(JSON.stringify({ stores, stick, refused })));
