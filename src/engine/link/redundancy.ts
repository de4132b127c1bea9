/** The fewest frames to send so that the chance of fewer than `need` arriving is at most `risk`. */
export function framesToSend(need: number, loss: number, risk: number): number {
  if (need === 0) return 0;
  // The chance that exactly `frames` are needed follows the negative binomial distribution.
  let exactly = (1 - loss) ** need;
  let enough = exactly;
  let frames = need;
  while (enough < 1 - risk && frames < 6 * need + 2) {
    exactly *= (loss * frames) / (frames - need + 1);
    enough += exactly;
    frames++;
  }
  return frames;
}
