// What every section uses. Names reach the page only as text nodes and attribute values, never as markup.

export const $ = (selector) => document.querySelector(selector);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const counted = (count, thing) => `${count} ${thing}${count === 1 ? "" : "s"}`;
export const sentence = (text) => text.replace(/^[a-z]+ /, (word) => word[0].toUpperCase() + word.slice(1));
// Isolated, so that a right-to-left name leaves the words around it in place.
export const quoted = (name) => `“\u2068${name}\u2069”`;

export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

// Text that is set again is read out again.
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

const shown = new WeakMap();

// Fills a node anew only if its facts have changed, and keeps the focus on the control with the same key.
export function refill(node, facts, children) {
  const signature = JSON.stringify(facts);
  if (shown.get(node) === signature) return;
  shown.set(node, signature);
  const focused = node.contains(document.activeElement) && document.activeElement;
  node.replaceChildren(...children());
  if (focused) focusKey(focused.dataset.key, node.closest("section"));
}

export function focusKey(key, fallback) {
  ([...document.querySelectorAll("[data-key]")].find((node) => node.dataset.key === key) ?? fallback)?.focus();
}

export function showLines(list, lines) {
  list.hidden = !lines.length;
  refill(list, lines, () => lines.map((line) => element("li", {}, sentence(line))));
}

export async function request(path, body) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, { ...post, keepalive: path === "stop", signal: AbortSignal.timeout(post ? 60_000 : 10_000) });
  if (response.ok) return response;
  const error = response.status === 400 ? (await response.json()).error : await response.text();
  throw Object.assign(new Error(error), { status: response.status });
}

// The answer; or null, once the reason has been shown.
export async function act(action, body = {}) {
  try {
    return await (await request(action, body)).json();
  } catch (error) {
    toast(error.status ? `${sentence(error.message)}.` : "The robot did not answer. Try again.");
    return null;
  }
}

let undoLast = null;
let toastTimer;

// With an undo it stays until it is dismissed or replaced, however long the way to it by keyboard.
export function toast(text, undo = null) {
  const dismiss = () => {
    undoLast = null;
    $("#toast").replaceChildren();
  };
  clearTimeout(toastTimer);
  undoLast = undo && (() => (dismiss(), undo()));
  $("#toast").replaceChildren(
    element("span", {}, text),
    ...(undo ? [element("button", { id: "undo", "aria-keyshortcuts": "Control+Z", click: undoLast }, "Undo")] : []),
    element("button", { "aria-label": "Dismiss", click: dismiss }, "×"),
  );
  if (!undo) toastTimer = setTimeout(dismiss, 10_000);
}

document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input:not([type])");
  if (undoLast && !typing && (event.ctrlKey || event.metaKey) && event.key === "z") undoLast();
});

// Resolves to the label of the button that was pressed; Enter presses the first, and Escape gives "".
export function ask(title, body, buttons) {
  const dialog = $("#question");
  const opener = document.activeElement.dataset.key;
  const section = document.activeElement.closest("section");
  $("#question-title").textContent = title;
  $("#question-body").replaceChildren(...body.filter(Boolean));
  $("#question-buttons").replaceChildren(
    ...Object.entries(buttons).map(([label, style]) =>
      element("button", { value: label, class: style, formnovalidate: style !== "primary" && "" }, label),
    ),
  );
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    const close = () => {
      dialog.querySelector("video")?.pause();
      if (!dialog.open) $("#question-body").replaceChildren();
      if (opener) focusKey(opener, section);
      resolve(dialog.returnValue);
    };
    dialog.addEventListener("close", close, { once: true });
  });
}

// The robot would obey a take that it hears from the loudspeaker, so it is muted for as long as one plays.
export function player(source) {
  const hush = ({ target }) => request("playing", {}).catch(() => target.pause());
  return element("video", {
    src: source,
    controls: "",
    autoplay: "",
    playsinline: "",
    play: hush,
    timeupdate: hush,
    loadedmetadata: ({ target }) => target.classList.toggle("sound", !target.videoWidth),
    error: ({ target }) => target.replaceWith(element("p", { class: "notice" }, "This browser cannot play that file.")),
  });
}
