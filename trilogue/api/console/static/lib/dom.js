// Views describe the page with `h`, and a redraw changes only what differs. Elements that stay
// keep their focus, caret and scroll position. A string is only ever a text node.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked", "defaultValue", "defaultChecked"]);
const HOOKS = new Set(["key", "created", "updating"]);

/**
 * Describe an element: `h("a.row.unread", {href}, ...children)`. Props and children that are
 * null or false are left out. `key` names a child among its siblings; `created(element)` runs
 * once it is on the page; `updating(element)` runs before a patch and may return what to run after.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const given = children[0]?.constructor === Object ? children.shift() : {};
  const props = { ...given, class: [...classes, given.class].filter(Boolean).join(" ") || null };
  return new Description(tag, props, flatten(children, ""));
}

class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

// A child without a key is known by its place, which an absent sibling does not shift.
function flatten(children, path, into = new Map()) {
  children.forEach((child, index) => {
    const place = `${path}.${index}`;
    if (Array.isArray(child)) flatten(child, place, into);
    else if (child instanceof Description)
      into.set(`${child.tag} ${child.props.key ?? place}`, child);
    else if (child != null && child !== false && child !== "") into.set(place, String(child));
  });
  return into;
}

const drawn = new WeakMap();
let view = () => null;
let scheduled = null;
const afterwards = [];

export function mount(root) {
  view = root;
  redraw();
}

/** For a view: call `then` once what it describes is on the page. */
export const whenDrawn = (then) => afterwards.push(then);

/** Draw soon, and then call `then`. Handlers of events but `scroll` get a redraw without asking. */
export function redraw(then) {
  if (then) whenDrawn(then);
  // Not an animation frame: a hidden tab still has a title to keep current.
  scheduled ??= setTimeout(draw);
}

export function draw() {
  clearTimeout(scheduled);
  scheduled = null;
  const focused = document.activeElement;
  patch(document.body, h("body", view()));
  // Moving an element takes its focus away. `focus` forces a layout, so it is not called idly.
  const lostFocus = focused !== document.body && document.activeElement === document.body;
  if (lostFocus) focused?.focus({ preventScroll: true });
  for (const then of afterwards.splice(0)) then();
}

function patch(element, { props, children }) {
  const before = drawn.get(element) ?? { props: {}, nodes: new Map() };
  const updated = drawn.has(element) && props.updating?.(element);
  const nodes = new Map();
  drawn.set(element, { props, nodes });

  for (const [key, node] of before.nodes) if (!children.has(key)) node.remove();
  let next = element.firstChild;
  for (const [key, child] of children) {
    const node = before.nodes.get(key) ?? create(child, element);
    nodes.set(key, node);
    if (node === next) next = next.nextSibling;
    else element.insertBefore(node, next);
    if (child instanceof Description) patch(node, child);
    else if (node.data !== child) node.data = child;
  }
  for (const name in { ...before.props, ...props }) {
    if (!HOOKS.has(name)) assign(element, name, props[name], before.props[name]);
  }
  if (updated) updated();
}

function create(child, parent) {
  if (!(child instanceof Description)) return document.createTextNode(child);
  const element = document.createElementNS(
    child.tag === "svg" ? SVG : parent.namespaceURI,
    child.tag,
  );
  if (child.props.created) whenDrawn(() => child.props.created(element));
  return element;
}

function assign(element, name, value, previous) {
  if (name.startsWith("on")) element.addEventListener(name.slice(2), dispatch);
  else if (PROPERTIES.has(name)) {
    if (value != null && element[name] !== value) element[name] = value;
  } else if (value === previous) return;
  else if (value == null || value === false) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? "" : value);
}

function dispatch(event) {
  if (event.type === "submit") event.preventDefault();
  drawn.get(event.currentTarget).props[`on${event.type}`]?.(event);
  if (event.type !== "scroll") redraw();
}
