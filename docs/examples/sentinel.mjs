// A sentinel and its two lookouts tour three stations, counting vehicles. See docs/events.md.
//
//   node sentinel.mjs net/hq net/alpha net/bravo
//
// Each argument is the home of a running gateway. In the field, each station runs its own host.
import console from "node:console";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { connect, controlAgent, hostAgents } from "wilco-gateway/client";

const homes = process.argv.slice(2);
if (homes.length !== 3) {
  console.error("Give the homes of three running gateways, such as net/hq net/alpha net/bravo.");
  process.exit(1);
}
const clients = await Promise.all(homes.map((home) => connect({ home })));
const itinerary = await Promise.all(clients.map(async (client) => (await client.info()).name));

// What the sensors show at each stop.
const VEHICLES = { north: [1, 3, 4], south: [1, 1, 3] };
const SIDES = Object.keys(VEHICLES);

// A lookout counts one side of the road and tells its parent, wherever that is by now.
const lookout = {
  name: "lookout",
  async task(agent) {
    const { station, params } = agent;
    const vehicles = VEHICLES[params.side][itinerary.indexOf(station)];
    await agent.emit("lookout.count", { station, side: params.side, vehicles }, { to: agent.parent });
  },
};

const sentinel = {
  name: "sentinel",
  checkParams({ threshold }) {
    if (!(threshold > 0)) throw new Error("the threshold must be above 0");
  },
  commands: {
    "lookout.count"({ memory }, { body }) {
      (memory.counts[body.station] ??= {})[body.side] = body.vehicles;
    },
  },
  async task(agent) {
    const { memory, station } = agent;
    // A suspended task begins again, so it keeps a record of what must happen only once.
    for (const side of SIDES)
      memory.children[side] ??= await agent.spawn("lookout", side, { params: { side }, itinerary });
    do await agent.sleep(500);
    while (!SIDES.every((side) => memory.counts[station]?.[side] !== undefined));
    const vehicles = memory.counts[station].north + memory.counts[station].south;
    const alert = vehicles >= agent.params.threshold;
    await agent.checkpoint(`${vehicles} vehicles`);
    await agent.emit(alert ? "sentinel.alert" : "sentinel.clear", { vehicles }, { to: "duty-officer" });
  },
};

const [first, second, third] = clients;
const reports = first.listen("duty-officer", { unicastFrom: ["sentinel/bridge"] });
const [host] = await Promise.all([
  hostAgents(first, [sentinel, lookout]),
  hostAgents(third, [sentinel, lookout]),
  reports.ready,
]);
const name = await host.start("sentinel", "bridge", {
  params: { threshold: 10 },
  memory: { counts: {}, children: {} },
  itinerary,
});
console.log(`${name} will tour ${itinerary.join(", ")}, and alert at 10 vehicles.`);

// The second station has no host yet, so the sentinel stays in mid-move while its commands catch up.
while ((await first.locate(name)).station !== itinerary[1]) await sleep(50);
console.log(`${name} is on its way to ${itinerary[1]}. Pausing it, and lowering its threshold to 5.`);
const control = controlAgent(first, name);
const answers = Promise.all([control.pause(), control.retask({ threshold: 5 })]);
const delivered = ({ recipients }) => recipients[0].stage === "delivered";
const waiting = async () => (await first.outbox({ status: "pending" })).messages;
while ((await waiting()).filter((status) => status.source === "control" && delivered(status)).length < 2)
  await sleep(50);
await hostAgents(second, [sentinel, lookout]);
const [paused, retasked] = await answers;
console.log(`Pause obeyed: ${paused.obeyed}. Retask obeyed: ${retasked.obeyed}.`);
console.log(`Resume obeyed: ${(await control.resume()).obeyed}.`);

for await (const report of reports) {
  console.log(
    `${report.type === "sentinel.alert" ? "ALERT" : "Clear"} at ${report.station}: ${report.body.vehicles} vehicles.`,
  );
  await report.pass();
  if (report.station === itinerary[2]) await reports.unlisten();
}

// An agent that has ended gives up its name.
const isAlive = (agent) => third.locate(agent).then(Boolean, () => false);
await Promise.all(
  [name, ...SIDES.map((side) => `lookout/${side}`)].map(async (agent) => {
    while (await isAlive(agent)) await sleep(50);
  }),
);
console.log("The sentinel and its lookouts have finished.");
await Promise.all(clients.map((client) => client.close()));
