import { connect, type Client } from "../../client/index.js";
import { isNotRunning } from "../../common/wait-for-gateway.js";
import { blankAdvice } from "../../config/blanks.js";
import { writtenLinks } from "../../config/config-edit.js";
import { homePaths } from "../../home/home.js";
import { print, printJson } from "../../terminal/terminal.js";

/** Undefined if no gateway runs. One that runs and cannot be reached is an error. */
export async function ifRunning<T>(socket: string, work: (client: Client) => Promise<T>): Promise<T | undefined> {
  const client = await connect({ socket, reconnectForMs: 0 }).catch((error: unknown) => {
    if (!isNotRunning(error)) throw error;
  });
  return client ? work(client).finally(() => client.close()) : undefined;
}

/** Hands a saved change to the gateway, and says what came of it. */
export async function applyChange(
  home: string,
  link: string,
  saved: string,
  json?: boolean,
  next?: string,
): Promise<void> {
  const reloaded = await ifRunning(homePaths(home).adminSocket, (client) => client.reload()).catch((error: Error) => {
    throw new Error(`${saved} It is not applied yet: ${error.message} Then run "wilco reload".`, { cause: error });
  });
  if (json) return printJson({ link, applied: reloaded !== undefined, ...reloaded });
  const blanks = blankAdvice(writtenLinks(home));
  if (blanks.length > 0) return print(saved, ...blanks);
  if (!reloaded) return print(saved, "No gateway is running. It takes effect at the next start.");
  await print(saved, `The running gateway has applied it.${next ? ` ${next}` : ""}`);
}
