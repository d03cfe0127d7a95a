// The conversations of every account. An event makes its account's rows be read again, so order,
// search and unread counts are always the runtime's own.

import { Remote } from "../lib/remote.js";
import { call } from "../net/api.js";

const PAGE = 50; // As many as a snapshot has of each account.
const LONGEST_PAGE = 1000;
const MOST_COUNTED = 99;

/** The first rows of one `customer_list` query, merged over accounts. */
class Customers {
  #byAccount = new Map();

  constructor(query, limit) {
    Object.assign(this, { query, limit });
  }

  /** The accounts in `stale` are read again, but for those whose page `known` can give. */
  follow(names, stale = names, known = () => null) {
    const kept = this.#byAccount;
    const open = (name) => kept.get(name) ?? new Remote(() => this.#fetch(name));
    this.#byAccount = new Map(names.map((name) => [name, open(name)]));
    for (const [name, remote] of this.#byAccount) {
      const page = known(name);
      if (page) remote.take(page);
      else if (!kept.has(name) || stale.includes(name)) remote.refresh();
    }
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

  /** `recent` is a snapshot's `customers`: the first page of each account. */
  follow(accounts = this.accounts ?? [], stale = accounts, recent = {}) {
    this.accounts = accounts;
    if (!accounts.includes(this.filter.account)) this.filter.account = "";
    const { query, limit } = this.shown;
    const isPlain = !query.search && !query.needs_you && limit === PAGE;
    const first = (account) => {
      if (!Object.hasOwn(recent, account)) return null;
      const rows = recent[account].map((customer) => ({ ...customer, account }));
      return { rows, more: rows.length >= PAGE };
    };
    const flagged = (account) => {
      const page = first(account);
      if (!page || page.more) return null;
      return { rows: page.rows.filter((row) => row.flags.length), more: false };
    };
    this.shown.follow(this.chosen, stale, (account) => isPlain && first(account));
    this.flagged.follow(accounts, stale, flagged);
  },

  get chosen() {
    return this.filter.account ? [this.filter.account] : (this.accounts ?? []);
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
    this.shown.follow(this.chosen);
  },

  showMore() {
    this.shown.limit += PAGE;
    this.shown.follow(this.chosen);
  },
};
