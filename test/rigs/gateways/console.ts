import { request } from "node:http";
import { until } from "../system/waiting.js";
import { type Station } from "./gateways.js";

/** A real `wilco console` on a free loopback port, or on the one given. */
export async function startConsole(station: Station, flags: string[] = [], wanted = 0) {
  const running = station.spawn(["console", "--listen", String(wanted), ...flags]);
  const portOf = () => /"?port"?[:=] ?(\d+)/.exec(running.output.stderr)?.[1];
  await until(() => {
    if (running.child.exitCode !== null) throw new Error(running.output.stderr);
    return portOf();
  });
  const port = Number(portOf());
  const link = await station.output(["console", "--link", "--listen", String(port)]);
  const token = link.split("#token=")[1]!;
  const send = (path: string, headers: Record<string, string> = {}, body?: string | Buffer) =>
    new Promise<{ status?: number; headers: Record<string, unknown>; text: string }>((resolve, reject) => {
      const method = body === undefined ? "GET" : "POST";
      request({ host: "127.0.0.1", port, path, method, headers, agent: false }, (response) => {
        const answer = (chunks: Buffer[]) =>
          resolve({ status: response.statusCode, headers: response.headers, text: Buffer.concat(chunks).toString() });
        response.toArray().then(answer, reject);
      })
        .on("error", reject)
        .end(body);
    });
  const signed = { authorization: `Bearer ${token}` };
  const call = async (name: string, params: object = {}) =>
    JSON.parse((await send(`/api/${name}`, signed, JSON.stringify(params))).text);
  const attached = () => until(async () => (await call("info")).name);
  return { running, port, link, token, signed, send, call, attached };
}
