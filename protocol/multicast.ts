// A multicast parcel for everyone names its own sender as its only recipient.

/** `to` is undefined for everyone. */
export const packMulticastRecipients = (from: number, to: number[] | undefined): number[] => to ?? [from];

export const unpackMulticastRecipients = ({ from, to }: { from: number; to: number[] }): number[] | undefined =>
  to[0] === from ? undefined : to;
