/**
 * Messages and replies as one sequence of `{key, at, message?, reply?}`. A sent reply is shown by
 * its messages. Any other stands where it was written or, while it may still leave, at the end.
 */
export function timeline(messages, replies, hasOlder) {
  const replyOf = new Map(replies.flatMap((reply) => reply.message_ids.map((id) => [id, reply])));
  const items = messages.map((message) => {
    const reply = replyOf.get(message.id);
    return { key: `message ${message.seq}`, at: message.occurred_at, message, reply };
  });
  const told = new Set(items.map((item) => item.reply));
  const start = hasOlder ? messages[0].received_at : -Infinity;
  const queued = [];
  for (const reply of replies) {
    const item = { key: `reply ${reply.request_id}`, at: reply.created_at, reply };
    if (["pending", "dispatching"].includes(reply.state)) queued.push(item);
    else if (reply.created_at >= start && !(reply.state === "sent" && told.has(reply))) {
      const next = items.findIndex(({ message }) => message?.received_at > reply.created_at);
      items.splice(next < 0 ? items.length : next, 0, item);
    }
  }
  return [...items, ...queued];
}
