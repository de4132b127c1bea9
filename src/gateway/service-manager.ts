import { execFile } from "node:child_process";
import type { Log } from "../common/log.js";

/** The watchdog is fed this many times in its period, so that one slow turn does not end the gateway. */
const FEEDS = 3;

/**
 * Tells systemd that the gateway is ready, and then that it lives, for as long as `turn` keeps resolving. Node cannot
 * send to systemd's datagram socket, so systemd-notify does. Returns a function that stops it.
 */
export function serveSystemd(turn: () => Promise<void>, log: Log): () => void {
  const { NOTIFY_SOCKET, WATCHDOG_USEC, WATCHDOG_PID = String(process.pid) } = process.env;
  let timer: NodeJS.Timeout | undefined;
  const notify = (state: string): void => {
    execFile("systemd-notify", [state], (error) => error && log.error({ err: error }, "systemd could not be notified"));
  };
  if (NOTIFY_SOCKET) notify("READY=1");
  if (NOTIFY_SOCKET && Number(WATCHDOG_USEC) > 0 && WATCHDOG_PID === String(process.pid)) {
    timer = setTimeout(
      () => {
        void turn().then(() => {
          if (timer?.refresh()) notify("WATCHDOG=1");
        });
      },
      Number(WATCHDOG_USEC) / 1000 / FEEDS,
    );
  }
  return () => {
    clearTimeout(timer);
    timer = undefined;
  };
}
