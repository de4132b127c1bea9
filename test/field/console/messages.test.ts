import { expect, test } from "vitest";
import { createStations, joinByUdp } from "../../rigs/gateways/gateways.js";
import { go, open, openAt, press, see, useBrowser } from "./browsing.js";

useBrowser();

test("a failed message is corrected, resent and passes, and another is cancelled", async () => {
  const { alpha, client, page } = await open();
  const messages = (await alpha.connect()).consume("orders")[Symbol.asyncIterator]();
  const { id } = await client.send({ to: "alpha", topic: "orders", subject: "Move to RV", body: "NK 12" });
  await (await messages.next()).value.fail("no such grid");
  await see(page.getByRole("row", { name: "Move to RV" }), "no such grid");
  await press(page, "Resend… Move to RV");
  await page.getByLabel("Corrected body").click();
  await page.keyboard.type('{"grid": ');

  // A live update in mid-sentence takes neither the focus nor the text.
  const spare = await client.send({ to: "alpha", topic: "unread", subject: "Spare", body: "" });
  await see(page, "Spare");
  await page.keyboard.type("1.10}");
  await page.getByLabel("It arrives as").selectOption("json");
  await press(page, "Resend");
  const { value: again } = await messages.next();
  expect([again.id, again.format, Buffer.from(again.bytes).toString()]).toEqual([id, "json", '{"grid": 1.10}']);
  await again.pass();
  await see(page.getByRole("row", { name: "Move to RV" }), "Passed");

  await press(page, "Details Spare");
  await press(page, "Cancel message…");
  await press(page, "Cancel it");
  expect((await client.settled(spare.id)).recipients).toMatchObject([{ cause: "cancelled" }]);
  await press(page, "Failed");
  await see(page, "No message matches.");
  await press(page, "Cancelled");
  await see(page.getByRole("table"), "Spare");
  expect(await page.locator("tbody tr").count()).toBe(1);
});

test("markup and direction marks in a subject, topic and reason show as text", async () => {
  const { client, page } = await open();
  const markup = '<img src="x"><b>bold</b>';
  await client.send({ to: "hq", topic: markup, subject: `${markup}\u202eevil`, body: "" });
  const { value: message } = await client.consume(markup)[Symbol.asyncIterator]().next();
  await message.fail("<i>no</i>");
  for (const view of ["Inbox", "Outbox"]) {
    await go(page, view);
    await page.getByRole("heading", { name: view }).waitFor({ state: "attached" });
    await see(page, "<i>no</i>");
    expect(await page.locator("tbody th").innerText()).toContain(`${markup}\\u202eevil`);
    expect(await page.locator("tbody :is(img, b, i)").count()).toBe(0);
  }
  await press(page, /^Resend…/);
  expect(await page.getByRole("dialog").getByRole("heading").innerText()).toBe(`${markup}\\u202eevil`);
});

test("a correction keeps its format, outlasts Back, and says who keeps the old body", async () => {
  const { hq, alpha } = await createStations(["hq", "alpha", "bravo"]);
  await joinByUdp([hq, alpha]);
  Object.assign(hq.settings, { applications: { fires: { topics: ["fire-orders"] } } });
  await Promise.all([hq.start(), alpha.start()]);
  const { page } = await openAt(hq);
  const fires = await hq.connect({ application: "fires" });
  const messages = (await alpha.connect()).consume("fire-orders")[Symbol.asyncIterator]();
  const order = { to: "all", topic: "fire-orders", headers: { mission: "ZT 1041" } };
  await fires.send({ ...order, subject: "Adjust", body: { grid: 12 } });
  await (await messages.next()).value.fail("no such grid");
  await fires.send({ ...order, to: "alpha", subject: "Fire", body: "" });

  await page.getByLabel("Topic").fill("nothing");
  await see(page, "No message matches.");
  await page.getByLabel("Topic").fill("ORDER");
  await see(page, "behind “Adjust”, which failed");
  await see(page, "from fires");
  await press(page, "Details Fire");
  await press(page, "Try again now");
  await see(page, "Nothing can go to alpha yet, because an earlier message failed.");

  await press(page, "Resend… Adjust");
  const dialog = page.getByRole("dialog");
  await see(dialog, "mission: ZT 1041");
  await see(dialog, /^fires$/);
  await see(dialog.getByRole("listitem").filter({ hasText: "bravo" }), /heard|route/);
  await page.getByLabel("Corrected body").fill('{"grid": 13}');
  await see(dialog, "The body is not corrected for bravo.");
  await press(page, "Cancel message…");
  await press(page, "Back");
  await press(page, "Cancel message…");
  await page.keyboard.press("Escape");
  expect(await page.getByLabel("Corrected body").inputValue()).toBe('{"grid": 13}');
  await press(page, "Resend");
  const { value: again } = await messages.next();
  expect([again.format, again.body]).toEqual(["json", { grid: 13 }]);
});

test("a cancel that comes after the pass is too late, and nothing can be tried under EMCON", async () => {
  const { alpha, client, page } = await open();
  const { id } = await client.send({ to: "alpha", topic: "orders", subject: "Move", body: "" });
  await client.send({ to: "alpha", topic: "unread", subject: "Spare", body: "" });
  await press(page, "Details Move");
  await press(page, "Cancel message…");
  const { value: message } = await (await alpha.connect()).consume("orders")[Symbol.asyncIterator]().next();
  await message.pass();
  await client.settled(id);
  await press(page, "Cancel it");
  await see(page, "Too late: it has passed at alpha.");

  await client.emcon({ on: true });
  await see(page, "EMCON: on");
  await press(page, "Details Spare");
  await press(page, "Try again now");
  await see(page, "Nothing can go to alpha yet, because radio silence is ordered.");
});
