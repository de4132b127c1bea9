import { applicationAt, socketOf } from "../../client/core/socket.js";
import { addApplication, removeApplication } from "../../config/config-grant.js";
import { print } from "../../terminal/terminal.js";
import { socketOptions, withAdminClient, type StationOptions } from "../support/station.js";
import { entryLine, type Needs } from "./needs.js";

/** The names that the package's units give their applications. */
const PACKAGED = /^(tak|nats|sql(-.*)?)$/;

export interface AdapterOptions extends StationOptions {
  /** Only add the adapter's application to wilco.yaml. Text names the Unix group that is to own its socket. */
  grant?: string | true;
}

/**
 * Carries out --grant. An entry that is there already is the operator's, and is never widened. The gateway must be
 * running, so that a release which fails to start leaves a wilco.yaml that the earlier one can still read.
 */
export async function grant(options: AdapterOptions, needs: Needs): Promise<void> {
  const { home } = options;
  const name = applicationAt(socketOf(socketOptions(options)));
  if (name === undefined) throw new Error("--grant needs the application's name. Add --application.");
  await withAdminClient({ ...options, application: undefined, socket: undefined }, async (client) => {
    const { applications = [] } = await client.info();
    const isAlone = applications.every((each) => PACKAGED.test(each.name));
    const rights = (isAlone && needs.entryIfAlone) || needs.entry;
    const entry = options.grant === true ? rights : { ...rights, group: options.grant };
    if (!addApplication(home, name, entry))
      return print(`wilco.yaml has the application "${name}" already, and is left as it is.`);
    await client.reload().catch((error: unknown) => {
      // What the gateway refuses now could keep it from starting.
      removeApplication(home, name);
      throw error;
    });
    const fault = (await client.info()).applications?.find((each) => each.name === name)?.fault;
    if (fault) throw new Error(`Added "${name}" to wilco.yaml. ${fault}`);
    await print(`Added to wilco.yaml, and in force: ${entryLine(name, entry)}`);
  });
}
