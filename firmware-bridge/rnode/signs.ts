import { DETECT, RESET, RNODE } from "./commands.js";

/** The reports that a running RNode gives unasked, and their lengths. */
const REPORT_BYTES = new Map<number, number>([
  [RNODE.rssi, 1],
  [RNODE.snr, 1],
  [RNODE.channelStatistics, 11],
]);
const WORDS = new Map<number, number>([
  [RNODE.detect, DETECT.answer],
  [RNODE.reset, RESET],
]);

/** Tells an RNode from noise and other radios by what it says. */
export class Signs {
  private wasReport = false;

  /** Takes each piece in turn. Noise falls into the shape of one report now and then, so it takes two in a row. */
  showRNode(message: { type: number; payload: Uint8Array } | undefined): boolean {
    const { wasReport } = this;
    this.wasReport = message !== undefined && REPORT_BYTES.get(message.type) === message.payload.length;
    const isWord = message?.payload.length === 1 && WORDS.get(message.type) === message.payload[0];
    return isWord || (wasReport && this.wasReport);
  }
}
