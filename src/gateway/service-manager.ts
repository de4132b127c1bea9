import { execFile } from "node:child_process";
import type { Log } from "../common/log.js";

/** The watchdog is notified this many times in its period, so that one slow step does not end the gateway. */
const NOTIFICATIONS_PER_PERIOD = 3;

/**
 * Tells systemd that the gateway is ready, and notifies its watchdog for as long as `turn` keeps resolving. It runs
 * systemd-notify, because Node cannot send to a Unix datagram socket. Returns a function that stops the notifications.
 */
export function serveSystemd(turn: () => Promise<void>, log: Log): () => void {
  const { NOTIFY_SOCKET, WATCHDOG_USEC, WATCHDOG_PID = String(process.pid) } = process.env;
  let timer: NodeJS.Timeout | undefined;
  const notify = (state: string): void => {
    execFile("systemd-notify", [state], (error) => error && log.error({ err: error }, "systemd could not be notified"));
  };
  if (NOTIFY_SOCKET) notify("READY=1");
  if (NOTIFY_SOCKET && Number(WATCHDOG_USEC) > 0 && WATCHDOG_PID === String(process.pid)) {
    const notifyAfterTurn = async (): Promise<void> => {
      await turn();
      timer?.refresh();
      if (timer) notify("WATCHDOG=1");
    };
    timer = setTimeout(() => void notifyAfterTurn(), Number(WATCHDOG_USEC) / 1000 / NOTIFICATIONS_PER_PERIOD);
  }
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}
