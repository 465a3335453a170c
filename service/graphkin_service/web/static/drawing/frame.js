// The frame around a picture: zoom, stepping through its items, a caption, a legend and saving.

import { html } from "../dom.js";
import { legendList, saveWithLegend } from "./legend.js";

const ZOOM_STEP = 1.5;
const MOST_ZOOM = 40;
const STEPS = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 };

/**
 * `items` are the parts of `picture` that can be chosen, by a tap or with the arrow keys.
 * `onChoose(position)` is told which, or null for none, and returns the caption to show.
 */
export function frame(picture, { name, items, onChoose, onZoom, legend, note = "", chosen }) {
  const { width, height } = picture.viewBox.baseVal;
  const caption = html("figcaption", { "aria-live": "polite" }, note);
  const choose = (at) => {
    chosen = at;
    caption.textContent = onChoose(at) || note;
  };
  items.forEach((item, at) =>
    item.addEventListener("click", () => choose(at === chosen ? null : at)),
  );

  const viewport = html(
    "div",
    {
      class: "viewport",
      "--shape": Math.min(2, Math.max(0.8, width / height)),
      tabindex: 0,
      role: "application",
      "aria-label": `${name}. The arrow keys step through it; plus and minus zoom.`,
    },
    picture,
  );
  const zoomBy = zooming(viewport, onZoom);
  const step = (by) => {
    choose(((chosen ?? (by > 0 ? -1 : 0)) + by + items.length) % items.length);
    items[chosen].scrollIntoView({ block: "nearest", inline: "nearest" });
  };
  const zoomIn = () => zoomBy(ZOOM_STEP);
  const zoomOut = () => zoomBy(1 / ZOOM_STEP);
  const actions = { "+": zoomIn, "=": zoomIn, "-": zoomOut };
  viewport.addEventListener("keydown", (event) => {
    if (event.key === "Escape") choose(null); // and a dialog around it may close
    const action = event.key in STEPS ? () => step(STEPS[event.key]) : actions[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
  });

  const button = (text, title, click) =>
    html("button", { type: "button", title, "aria-label": title, click }, text);
  const tools = html(
    "div",
    { class: "figure-tools" },
    button("+", "Zoom in", zoomIn),
    button("−", "Zoom out", zoomOut),
    button("SVG", "Save as SVG", () => saveWithLegend(picture, legend, name)),
  );
  const footer = html("div", { class: "figure-footer" }, caption, tools);
  return html("figure", { class: "figure" }, viewport, legend && legendList(legend), footer);
}

/** The picture grows inside a box that scrolls, so the browser pans by touch and by wheel. */
function zooming(viewport, onZoom) {
  let zoom = 1;
  const zoomBy = (factor, pointer) => {
    const { left, top, width, height } = viewport.getBoundingClientRect();
    const [x, y] = pointer
      ? [pointer.clientX - left, pointer.clientY - top]
      : [width / 2, height / 2];
    const growth = Math.min(MOST_ZOOM, Math.max(1, zoom * factor)) / zoom;
    const corner = [(viewport.scrollLeft + x) * growth - x, (viewport.scrollTop + y) * growth - y];
    zoom *= growth;
    viewport.style.setProperty("--zoom", zoom);
    viewport.scrollTo(...corner);
    onZoom?.(zoom);
  };
  viewport.addEventListener("dblclick", (event) => zoomBy(ZOOM_STEP, event));
  viewport.addEventListener("wheel", (event) => {
    if (!event.ctrlKey) return; // a pinch on a trackpad sets it too
    event.preventDefault();
    zoomBy(ZOOM_STEP ** Math.max(-1, Math.min(1, -event.deltaY / 50)), event);
  });
  viewport.addEventListener("mousemove", ({ buttons, movementX, movementY }) => {
    if (buttons === 1) viewport.scrollBy(-movementX, -movementY);
  });
  return zoomBy;
}
