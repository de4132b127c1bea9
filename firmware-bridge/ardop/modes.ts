/** The leader that the times below include. */
const USUAL_LEADER_MS = 240;
/** The modem rests for 400 ms before each frame, and takes a little longer to turn its sound card round. */
const PAUSE_MS = 420;
/** A frame's type follows its leader, and takes the modem about 300 ms. Its host may then be as late again. */
const RECOGNISE_MS = 600;

/**
 * What one modem frame holds, and how long it is keyed however empty it is, as ardopcf 1.0.4.1.3 sends them. A name is
 * the modulation, the width in Hz and the baud. S is a short frame, and 600 baud is for FM.
 */
export const MODES = {
  "4FSK.200.50S": { bytes: 16, keyedMs: 2330 },
  "4PSK.200.100S": { bytes: 16, keyedMs: 1580 },
  "4PSK.200.100": { bytes: 64, keyedMs: 4460 },
  "8PSK.200.100": { bytes: 108, keyedMs: 4420 },
  "16QAM.200.100": { bytes: 128, keyedMs: 4400 },
  "4FSK.500.100S": { bytes: 32, keyedMs: 2210 },
  "4FSK.500.100": { bytes: 64, keyedMs: 3810 },
  "4PSK.500.100": { bytes: 128, keyedMs: 4460 },
  "8PSK.500.100": { bytes: 216, keyedMs: 4420 },
  "16QAM.500.100": { bytes: 256, keyedMs: 4400 },
  "4PSK.1000.100": { bytes: 256, keyedMs: 4460 },
  "8PSK.1000.100": { bytes: 432, keyedMs: 4420 },
  "16QAM.1000.100": { bytes: 512, keyedMs: 4400 },
  "4PSK.2000.100": { bytes: 512, keyedMs: 4460 },
  "8PSK.2000.100": { bytes: 864, keyedMs: 4420 },
  "16QAM.2000.100": { bytes: 1024, keyedMs: 4400 },
  "4FSK.2000.600": { bytes: 600, keyedMs: 5550 },
  "4FSK.2000.600S": { bytes: 200, keyedMs: 2180 },
};

export type Mode = keyof typeof MODES;

export const keyedMsOf = (mode: Mode, leaderMs: number): number => MODES[mode].keyedMs + leaderMs - USUAL_LEADER_MS;

/** A block is one modem frame and the pause before it. */
export const blockMsOf = (mode: Mode, leaderMs: number): number => PAUSE_MS + keyedMsOf(mode, leaderMs);

/** From the start of a block until another station's host has been told that a frame is coming. */
export const noticeMsOf = (leaderMs: number): number => PAUSE_MS + leaderMs + RECOGNISE_MS;

/** A station hears every mode, whichever it sends. */
export const longestBlockMs = (leaderMs: number): number => blockMsOf("4FSK.2000.600", leaderMs);
export const MOST_BLOCK_BYTES = MODES["16QAM.2000.100"].bytes;
