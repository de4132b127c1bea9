export interface Appointment {
  readonly atMs: number;
  readonly serial: number;
  /** Cleared to cancel. */
  ring: (() => void) | undefined;
}

const before = (a: Appointment, b: Appointment): boolean => (a.atMs - b.atMs || a.serial - b.serial) < 0;

/** What is due, earliest first, and in the order of booking within one instant. A binary heap. */
export class Agenda {
  private readonly heap: Appointment[] = [];
  private serial = 0;

  book(atMs: number, ring: () => void): Appointment {
    const { heap } = this;
    const appointment = { atMs, serial: this.serial++, ring };
    let index = heap.length;
    while (index > 0 && before(appointment, heap[(index - 1) >> 1]!)) {
      heap[index] = heap[(index - 1) >> 1]!;
      index = (index - 1) >> 1;
    }
    heap[index] = appointment;
    return appointment;
  }

  takeNext(): Appointment | undefined {
    let next = this.pop();
    while (next && !next.ring) next = this.pop();
    return next;
  }

  private pop(): Appointment | undefined {
    const { heap } = this;
    const first = heap[0];
    const last = heap.pop();
    if (!last || heap.length === 0) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && before(heap[child + 1]!, heap[child]!)) child++;
      if (before(last, heap[child]!)) break;
      heap[index] = heap[child]!;
      index = child;
    }
    heap[index] = last;
    return first;
  }
}
