import { resolveSettings } from "../../firmware-bridge/profiles/resolve.js";
import type { IpConditions, IpNetwork } from "./ip-network.js";
import type { RadioChannel, RadioConditions } from "./radio-channel.js";
import type { Station } from "./station.js";
import type { VirtualTime } from "./virtual-time.js";
import { World, type WorldOptions } from "./world.js";

/** A link as wilco.yaml would give it. */
interface LinkChoice {
  profile?: string;
  settings?: Record<string, unknown>;
}

export interface SimulationOptions extends WorldOptions {
  /** The channel `air`. Every station is on it, unless only `ip` is given. */
  radio?: LinkChoice & RadioConditions;
  /** Puts every station on the network `lan`. */
  ip?: LinkChoice & IpConditions;
}

export type Simulation<Name extends string> = Record<Name, Station> & {
  world: World;
  time: VirtualTime;
  air: RadioChannel;
  lan: IpNetwork;
};

/** The channel that the benchmarks use. */
const VHF = { bitRate: 9600, keyUpMs: 100, mtu: 500, baud: 115_200 };

/** Stations that are switched on and in reach of each other. For any other layout, use a World. */
export function simulate<const Name extends string>(
  names: readonly Name[],
  { radio, ip, ...options }: SimulationOptions = {},
): Simulation<Name> {
  const world = new World(names, options);
  const radioSettings = resolveSettings(radio?.profile ?? "kiss", { ...VHF, ...radio?.settings });
  const air = world.addRadio("air", radio || !ip ? names : [], radioSettings, radio ?? {});
  const lan = world.addIp("lan", ip ? names : [], resolveSettings(ip?.profile ?? "udp", ip?.settings), ip ?? {});
  world.powerOn();
  return { ...(Object.fromEntries(world.stations) as Record<Name, Station>), world, time: world.time, air, lan };
}
