import type { Listing } from "../api.js";
import { app } from "./app.js";
import { CallError } from "./calls.js";
import { h, type Content } from "./dom.js";
import { button, empty, fault } from "./parts.js";

/** One page of a live listing, and the way back from it. */
export class Pager<Row> {
  private listing: Listing<Row> | undefined;
  private pages: string[] = [];
  private fault = "";

  constructor(private readonly read: (page: string | undefined) => Promise<Listing<Row>>) {}

  /** Call it when the filter changes. */
  reset(pages: string[] = []): void {
    this.pages = pages;
    this.listing = undefined;
    this.fault = "";
    app.poll();
  }

  async refresh(): Promise<void> {
    const { pages } = this;
    const answer = await this.read(pages.at(-1)).catch((error: CallError) => error);
    if (pages !== this.pages) return;
    this.fault = answer instanceof CallError ? answer.message : "";
    if (!(answer instanceof CallError)) this.listing = answer;
  }

  draw(nothing: string, drawRows: (rows: Row[]) => Content): Content {
    const { listing, pages } = this;
    const turn = (to: string[]): void => {
      this.reset(to);
      scrollTo(0, 0);
    };
    const none = !listing ? "Searching…" : pages.length > 0 ? "There are no more." : nothing;
    return [
      fault(this.fault),
      listing?.rows.length ? drawRows(listing.rows) : !this.fault && empty(none),
      (pages.length > 0 || listing?.next !== undefined) &&
        h(
          "nav",
          { class: "pager", "aria-label": "Pages" },
          button("First", () => turn([]), { disabled: pages.length === 0 }),
          button("Previous", () => turn(pages.slice(0, -1)), { disabled: pages.length === 0 }),
          h("span", {}, `Page ${pages.length + 1}`),
          button("Next", () => turn([...pages, listing!.next!]), { disabled: listing?.next === undefined }),
        ),
    ];
  }
}
