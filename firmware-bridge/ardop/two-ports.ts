import type { OpenPort } from "../stream/port.js";

/** The first byte of each write and of each read, which says whose the rest is. */
export const PORT = { command: 0x43, data: 0x44 } as const;

export const onPort = (port: number, bytes: Uint8Array): Uint8Array => Buffer.concat([Uint8Array.of(port), bytes]);

/** The modem's two connections as one port, so that they open, stall and close together. */
export function twoPorts(openCommand: OpenPort, openData: OpenPort): OpenPort {
  return async (attempt, isSilent) => {
    const command = await openCommand(attempt, isSilent);
    const data = await openData(attempt, isSilent).catch(async (error: unknown) => {
      attempt.lost(error);
      await command.close();
      throw error;
    });
    return {
      name: command.name,
      write: (bytes, taken) => (bytes[0] === PORT.data ? data : command).write(bytes.subarray(1), taken),
      onData(hear) {
        command.onData((bytes) => hear(onPort(PORT.command, bytes)));
        data.onData((bytes) => hear(onPort(PORT.data, bytes)));
      },
      close: async () => void (await Promise.all([command.close(), data.close()])),
    };
  };
}
