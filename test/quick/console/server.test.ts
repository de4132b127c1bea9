import { expect, test } from "vitest";
import { createStations } from "../../rigs/gateways/gateways.js";
import { startConsole } from "../../rigs/gateways/console.js";

test("every call needs the token, the right Host and the console's own Origin", async () => {
  const { hq } = await createStations(["hq", "alpha"]);
  await hq.start();
  const { send, signed, token, port, attached } = await startConsole(hq, ["--allow-host", "Truck.example"]);
  await attached();
  const status = async (headers: Record<string, string>, path = "/api/info", body: string | Buffer = "{}") =>
    (await send(path, headers, body)).status;

  expect(await status(signed)).toBe(200);
  expect(await status({})).toBe(401);
  expect(await status({ authorization: `Bearer ${token.slice(1)}` })).toBe(401);
  expect(await status({}, `/api/info?token=${token}`)).toBe(401);

  for (const host of [`localhost:${port}`, "[::1]:9", "truck.example"])
    expect(await status({ ...signed, host })).toBe(200);
  for (const host of ["other.example", "127.0.0.1.other.example", "localhost@other.example"]) {
    expect(await status({ ...signed, host })).toBe(403);
    expect((await send("/", { host })).status).toBe(403);
  }

  expect(await status({ ...signed, origin: `http://127.0.0.1:${port}` })).toBe(200);
  for (const origin of ["http://other.example", "null", `http://127.0.0.1:${port + 1}`])
    expect(await status({ ...signed, origin })).toBe(403);

  expect(await status(signed, "/api/zeroize")).toBe(404);
  expect(await status(signed, "/api/emcon", '{"on":"yes"}')).toBe(400);
  expect(await status(signed, "/api/info", "{")).toBe(400);
  expect(await status(signed, "/api/agents", Buffer.from('{"filter":"Gerät"}', "latin1"))).toBe(400);
  expect(await status({ ...signed, "content-length": String(2 ** 20 + 1) })).toBe(413);
  expect((await send("/../server.js")).status).toBe(404);
  expect((await send("/")).headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
});
