import { Remote } from "../lib/remote.js";
import { readPages } from "../net/api.js";

const LONGEST_PAGE = 1000;

/** The newest rows of a paged list, as `{rows, more, query}`, with the newest first. */
export class Listing extends Remote {
  /** `newestLast` is the order within a page. It reads on for as long as `lacks(rows)`. */
  constructor(operation, step, { query = {}, newestLast = false, lacks = () => false }) {
    const rowsOf = (pages) =>
      pages.flatMap(({ items }) => (newestLast ? items.toReversed() : items));
    super(async () => {
      const { query, wanted } = this;
      const isEnough = (pages) => rowsOf(pages).length >= wanted && !lacks(rowsOf(pages));
      const limit = Math.min(wanted, LONGEST_PAGE);
      const pages = await readPages(operation, { ...query, limit }, isEnough);
      return { rows: rowsOf(pages), more: Boolean(pages.at(-1).next), query };
    });
    Object.assign(this, { query, step, wanted: step });
  }

  showMore() {
    this.wanted += this.step;
    this.hurry();
  }

  narrow(query) {
    Object.assign(this, { query, wanted: this.step });
    this.hurry();
  }
}
