// Calls to the runtime. Every address is relative, so the console works under any prefix.

const TOKEN = `trilogue token ${location.pathname}`;
const DEADLINE = 40_000;
export const FILE_DEADLINE = 180_000;

export const token = {
  get: () => localStorage.getItem(TOKEN),
  set: (value) => localStorage.setItem(TOKEN, value),
  clear: () => localStorage.removeItem(TOKEN),
  /** `then` runs when another tab sets or clears it. */
  watch: (then) => addEventListener("storage", ({ key }) => key === TOKEN && then()),
};

/** Fires "unauthorized" when the runtime no longer knows the caller. */
export const access = new EventTarget();

class ApiError extends Error {
  constructor(status, { code, message }) {
    super(message);
    Object.assign(this, { status, code });
  }

  /** The call may or may not have taken effect. */
  get inDoubt() {
    return this.status === 0 || this.status >= 500;
  }

  /** The operation itself refused. Any other failure says nothing of an earlier try. */
  get isFinal() {
    return Boolean(this.code) && !this.inDoubt && this.status !== 401;
  }
}

export const call = (operation, body = {}, deadline) =>
  request(`api/${operation}`, body, token.get(), deadline);

export const list = async (operation, body) => (await call(operation, body)).items;

/** The pages of a list, to its end or until `isEnough(pages)`. */
export async function readPages(operation, body, isEnough) {
  const pages = [];
  do {
    pages.push(await call(operation, { ...body, cursor: pages.at(-1)?.next }));
  } while (pages.at(-1).next && !isEnough?.(pages));
  return pages;
}

/** GET `path`, or POST `body` to it. */
export async function request(path, body, bearer = token.get(), deadline = DEADLINE) {
  const headers = new Headers(body && { "Content-Type": "application/json" });
  if (bearer) headers.set("Authorization", `Bearer ${bearer}`);
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers,
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(deadline),
  }).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (response?.ok && answer) return answer;
  if (!response || response.ok) throw new ApiError(0, { message: "Trilogue cannot be reached." });
  if (response.status === 401) access.dispatchEvent(new Event("unauthorized"));
  const unexplained = { message: `The server answered ${response.status}.` };
  throw new ApiError(response.status, answer?.error ?? unexplained);
}

// Not randomUUID, which a page served over plain HTTP lacks.
export const newId = () =>
  `console_${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;

/** A way to call a change. While a try is in doubt, an equal one keeps its id and makes no twin. */
export function repeatable(operation) {
  let [doubted, id] = [];
  return async (body) => {
    if (JSON.stringify(body) !== doubted) id = newId();
    doubted = null;
    try {
      return await call(operation, { ...body, operation_id: id });
    } catch (error) {
      if (!error.isFinal) doubted = JSON.stringify(body);
      throw error;
    }
  };
}
