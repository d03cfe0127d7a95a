// The conversations of every account. An event has the rows read again, so order, search and unread
// counts are always the runtime's own.

import { Listing } from "./listing.js";

const PAGE = 50;
const MOST_COUNTED = 99;

export const inbox = {
  filter: { account: null, search: "", needsYou: false },
  shown: new Listing("customer_list", PAGE, {}),
  flagged: new Listing("customer_list", MOST_COUNTED, { query: { needs_you: true } }),

  refresh() {
    this.shown.refresh();
    this.flagged.refresh();
  },

  narrow(change) {
    const { account, search, needsYou } = Object.assign(this.filter, change);
    this.shown.narrow({ account, search: search.trim() || null, needs_you: needsYou });
  },
};
