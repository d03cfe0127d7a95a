import { redraw } from "./dom.js";

/**
 * An `updating` hook for a scroller: what its reader is looking at stays put while items come and
 * go. At its origin (a list's top, a reversed column's bottom) it follows new items instead.
 */
export function holdScroll(scroller) {
  if (atOrigin(scroller)) return null;
  const frame = scroller.getBoundingClientRect();
  const place = (item) => item.getBoundingClientRect().top;
  const seen = [...scroller.querySelectorAll("li")]
    .filter((item) => item.getBoundingClientRect().bottom > frame.top && place(item) < frame.bottom)
    .map((item) => [item, place(item)]);
  return () => {
    // The median, because one of the items may be the one that has moved.
    const shifts = seen
      .filter(([item]) => item.isConnected)
      .map(([item, was]) => place(item) - was);
    const shift = shifts.sort((a, b) => a - b)[shifts.length >> 1];
    if (shift) scroller.scrollTop += shift;
  };
}

const atOrigin = (scroller) => Math.abs(scroller.scrollTop) < 8;

/** Props for a reversed scroller. It keeps `reader.lookingBack` true while it is off its end. */
export function backScroller(reader) {
  function onscroll({ target }) {
    if (reader.lookingBack === atOrigin(target)) redraw();
    reader.lookingBack = !atOrigin(target);
  }
  return { updating: holdScroll, onscroll, tabindex: 0 };
}
