import { Duplex } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { Writer } from "../../../src/adapters/tak/port/writer.js";

function connection() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setImmediate", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
  const written: unknown[] = [];
  const socket = new Duplex({ read() {}, writev: (chunks, done) => (written.push(...chunks), done()) });
  const writer = new Writer(socket as never, () => undefined);
  const sendFor = (ms: number, bytes = 500) => {
    for (let at = 0; at < ms; at += 100) {
      writer.heardFrom(bytes);
      vi.advanceTimersByTime(100);
    }
  };
  return { writer, written, sendFor };
}

test("a script is written nothing while it sends, however late it starts", () => {
  const { writer, written, sendFor } = connection();
  vi.advanceTimersByTime(60_000);
  sendFor(100);
  void writer.write("position");
  sendFor(5000);
  expect(written).toHaveLength(0);
  vi.advanceTimersByTime(500);
  expect(written).toHaveLength(1);
});

test("a script is written nothing in the middle of a file, however long that takes", () => {
  const { writer, written, sendFor } = connection();
  void writer.write("position");
  sendFor(120_000, 8192);
  expect(written).toHaveLength(0);
  vi.advanceTimersByTime(500);
  expect(written).toHaveLength(1);
});

test("a feed that never pauses waits once, and a client that has shown that it reads does not wait", () => {
  const [feed, device] = [connection(), connection()];
  device.writer.release();
  for (const { writer } of [feed, device]) void writer.write("first");
  expect([feed.written.length, device.written.length]).toEqual([0, 1]);
  feed.sendFor(10_500);
  void feed.writer.write("second");
  expect(feed.written).toHaveLength(2);
});
