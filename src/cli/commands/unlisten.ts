import type { WilcoError } from "../../client/index.js";
import { print, printJson } from "../../terminal/terminal.js";
import { withClient, type StationOptions } from "../support/station.js";

export async function unlisten(name: string, options: StationOptions): Promise<void> {
  await withClient(options, async (client) => {
    const { station, moving } = await client.locate(name);
    if (moving) throw new Error(`"${name}" is moving. Free it once a program has listened where it is going.`);
    if (station !== (await client.info()).name) throw new Error(`"${name}" lives at ${station}. Free it there.`);
    // Listening first keeps the name from being freed under a running program, which would not be told.
    const listener = client.listen(name, { unicastFrom: ["*"], window: 1 });
    await listener.ready.catch((error: WilcoError) => {
      if (error.code !== "listener_exists") throw error;
      throw new Error(`A program here is listening as "${name}". Stop it first.`);
    });
    await listener.unlisten();
  });
  await (options.json ? printJson({}) : print(`Freed "${name}". Any station may now listen under that name.`));
}
