// The conversations of every account. An event makes its account's rows be read again, so order,
// search and unread counts are always the runtime's own.

import { Remote } from "../lib/remote.js";
import { call } from "../net/api.js";

const PAGE = 50;
const LONGEST_PAGE = 1000;
const MOST_COUNTED = 99;

/** The first rows of one `customer_list` query, merged over accounts. */
class Customers {
  #byAccount = new Map();

  constructor(query, limit) {
    Object.assign(this, { query, limit });
  }

  follow(names) {
    const kept = this.#byAccount;
    const open = (name) => kept.get(name) ?? new Remote(() => this.#fetch(name));
    this.#byAccount = new Map(names.map((name) => [name, open(name)]));
    for (const name of names) this.refresh(name);
  }

  refresh(account) {
    this.#byAccount.get(account)?.refresh();
  }

  get state() {
    const remotes = [...this.#byAccount.values()];
    const pages = remotes.map((remote) => remote.value).filter(Boolean);
    const rows = pages.flatMap((page) => page.rows);
    return {
      rows: rows.sort((a, b) => b.last_message_at - a.last_message_at).slice(0, this.limit),
      more: rows.length > this.limit || pages.some((page) => page.more),
      loading: pages.length < remotes.length,
      error: remotes.find((remote) => remote.error)?.error,
    };
  }

  async #fetch(account) {
    const rows = [];
    let cursor = null;
    do {
      const limit = Math.min(this.limit - rows.length, LONGEST_PAGE);
      const page = await call("customer_list", { account, ...this.query, limit, cursor });
      rows.push(...page.items.map((customer) => ({ ...customer, account })));
      cursor = page.next;
    } while (cursor && rows.length < this.limit);
    return { rows, more: Boolean(cursor) };
  }
}

export const inbox = {
  accounts: null,
  filter: { account: "", search: "", needsYou: false },
  shown: new Customers({}, PAGE),
  flagged: new Customers({ needs_you: true }, MOST_COUNTED),

  follow(accounts = this.accounts ?? []) {
    this.accounts = accounts;
    if (!accounts.includes(this.filter.account)) this.filter.account = "";
    this.shown.follow(this.filter.account ? [this.filter.account] : accounts);
    this.flagged.follow(accounts);
  },

  refresh(account) {
    this.shown.refresh(account);
    this.flagged.refresh(account);
  },

  narrow(change) {
    const { search, needsYou } = Object.assign(this.filter, change);
    Object.assign(this.shown, {
      query: { search: search.trim() || null, needs_you: needsYou },
      limit: PAGE,
    });
    this.follow();
  },

  showMore() {
    this.shown.limit += PAGE;
    this.follow();
  },
};
