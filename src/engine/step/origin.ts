/** Who sent a parcel's content, and how it came. */
export interface Origin {
  from: number;
  precedence: number;
  /** This station's position among the parcel's recipients. */
  rank: number;
  travelledMs: number;
  /** The relays that it came through. */
  via: number[];
}
