// Brings the document up to date by changing only what differs, so that focus,
// selection, scroll and half-typed text survive a live update.

/** @import {Part} from './dom.js' */
import { h } from './dom.js';

/**
 * @param {Element} parent
 * @param {Part} content
 */
export function patch(parent, content) {
  patchChildren(parent, h('div', [content]));
}

/**
 * @param {Element} parent
 * @param {Element} fresh
 */
function patchChildren(parent, fresh) {
  const present = keyed(parent);
  const wanted = [...keyed(fresh)].map(([key, node]) => {
    const old = present.get(key);
    present.delete(key);
    return old ? update(old, node) : node;
  });
  present.forEach((stale) => stale.remove());

  let place = parent.firstChild;
  for (const node of wanted) {
    // Moving a node drops its focus and selection, so the others make way for it.
    while (place && place !== node && node.parentNode === parent && inUse(node)) {
      place = place.nextSibling;
      place?.previousSibling?.remove();
    }
    if (place === node) place = place.nextSibling;
    else parent.insertBefore(node, place);
  }
}

/** @param {Node} node */
function inUse(node) {
  return node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);
}

/**
 * Names each child by its tag, its key or else its first class, and its place among its like.
 * @param {Element} parent
 */
function keyed(parent) {
  /** @type {Map<string, ChildNode>} */
  const children = new Map();
  /** @type {Map<string, number>} */
  const seen = new Map();
  for (const node of parent.childNodes) {
    const like = `${node.nodeName} ${node instanceof Element ? (node.getAttribute('data-key') ?? node.classList[0]) : ''}`;
    seen.set(like, (seen.get(like) ?? 0) + 1);
    children.set(`${like} ${seen.get(like)}`, node);
  }
  return children;
}

/**
 * @param {ChildNode} old
 * @param {ChildNode} fresh
 */
function update(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  if (!(old instanceof Element && fresh instanceof Element)) {
    old.nodeValue = fresh.nodeValue;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== 'open') old.removeAttribute(name); // The reader opened it.
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) === value) continue;
    if (name === 'style') /** @type {HTMLElement} */ (old).style.cssText = value;
    else old.setAttribute(name, value);
  }
  patchChildren(old, fresh);
  return old;
}
