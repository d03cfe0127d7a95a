// The place in the console, as the URL's fragment: #/inbox/<account>/<conversation>[/<thread>],
// #/sessions/<id> or #/rehearsals/<id>.

export function address() {
  const [page, account, conversation, thread = ""] = location.hash.slice(2).split("/").map(decode);
  return {
    page,
    id: account,
    scope: page === "inbox" && conversation ? { account, conversation, thread } : null,
  };
}

export function linkTo({ account, conversation, thread }) {
  return `#/inbox/${[account, conversation, thread].filter(Boolean).map(encodeURIComponent).join("/")}`;
}

export const linkToSession = (id) => `#/sessions/${encodeURIComponent(id)}`;
export const linkToRehearsal = (id) => `#/rehearsals/${encodeURIComponent(id)}`;

function decode(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}
