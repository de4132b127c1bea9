/** Past the first, each of an application's connections is read only while it uses less than `floorBytes`. */
const MEMORY = { pauseBytes: 48 * 1024 * 1024, floorBytes: 64 * 1024, hangUpBytes: 192 * 1024 * 1024 };

/** The memory and the time that all of one application's connections share, however many it opens. */
export class Allowance {
  usedBytes = 0;
  private readonly readers = new Set<() => void>();
  private isTurnDue = false;

  /** Whether a connection that uses so much must wait until it uses less. */
  pauses(connectionBytes: number): boolean {
    return this.usedBytes >= MEMORY.pauseBytes && connectionBytes >= MEMORY.floorBytes;
  }

  /** Pausing bounds neither lines that have yet to end nor the replies to calls already read, so this does. */
  get isExceeded(): boolean {
    return this.usedBytes > MEMORY.hangUpBytes;
  }

  /** Lets one connection read on in each turn of the event loop, so that other sockets and the links get theirs. */
  inTurn(read: () => void): void {
    this.readers.add(read);
    this.awaitTurn();
  }

  private awaitTurn(): void {
    if (this.isTurnDue || this.readers.size === 0) return;
    this.isTurnDue = true;
    setImmediate(() => {
      const [read] = this.readers;
      this.readers.delete(read!);
      this.isTurnDue = false;
      read!();
      this.awaitTurn();
    });
  }
}
