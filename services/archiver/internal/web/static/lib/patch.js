// Updates the document in place. A view builds all its elements again on every refresh, and patch() copies over only
// what differs, so that the focus, the selection, the scroll position and half-typed text survive.

/** @import {Content} from './dom.js' */
import { h } from './dom.js';

/**
 * Makes the children of an element equal to new content.
 * @param {Element} parent
 * @param {Content} content
 * @returns {void}
 */
export function patch(parent, content) {
  patchChildren(parent, h('div', [content]));
}

/**
 * Makes the children of `parent` equal to those of `newParent`. A child whose key is in both is kept and updated.
 * @param {Element} parent an element in the document
 * @param {Element} newParent an element that was just built; its children may be moved out of it
 * @returns {void}
 */
function patchChildren(parent, newParent) {
  const unmatched = childrenByKey(parent);
  const children = [];
  for (const [key, newChild] of childrenByKey(newParent)) {
    const oldChild = unmatched.get(key);
    unmatched.delete(key);
    if (oldChild) patchNode(oldChild, newChild);
    children.push(oldChild ?? newChild);
  }

  for (const oldChild of unmatched.values()) oldChild.remove();
  arrangeChildren(parent, children);
}

/**
 * Gives each child a key that is unique among its siblings: its kind, and how many of that kind there have been so far.
 * The second <span class="bar"> is "SPAN bar 2".
 * @param {Element} parent
 * @returns {Map<string, ChildNode>} in the order of the children
 */
function childrenByKey(parent) {
  /** @type {Map<string, ChildNode>} */
  const children = new Map();
  /** @type {Map<string, number>} */
  const countByKind = new Map();

  for (const child of parent.childNodes) {
    const kind = kindOf(child);
    const count = (countByKind.get(kind) ?? 0) + 1;
    countByKind.set(kind, count);
    children.set(`${kind} ${count}`, child);
  }
  return children;
}

/**
 * Returns a node's tag, followed by its `data-key` or else its first class.
 * @param {Node} node
 * @returns {string}
 */
function kindOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return `${node.nodeName} ${node.getAttribute('data-key') ?? node.classList[0]}`;
}

/**
 * Makes a node in the document equal to a new one with the same key.
 * @param {ChildNode} node
 * @param {ChildNode} newNode
 * @returns {void}
 */
function patchNode(node, newNode) {
  if (node.isEqualNode(newNode)) return;

  if (node instanceof Element && newNode instanceof Element) {
    patchAttributes(node, newNode);
    patchChildren(node, newNode);
  } else {
    node.nodeValue = newNode.nodeValue;
  }
}

/**
 * @param {Element} element
 * @param {Element} newElement
 * @returns {void}
 */
function patchAttributes(element, newElement) {
  for (const name of element.getAttributeNames()) {
    if (name === 'open') continue; // A <details> that the user has opened stays open.
    if (!newElement.hasAttribute(name)) element.removeAttribute(name);
  }

  for (const { name, value } of newElement.attributes) {
    if (element.getAttribute(name) === value) continue;

    if (name === 'style') {
      // The content security policy refuses a style attribute, but not the style object.
      /** @type {HTMLElement} */ (element).style.cssText = value;
    } else {
      element.setAttribute(name, value);
    }
  }
}

/**
 * Puts the children in order, and inserts those that are new.
 * @param {Element} parent has no children other than some of `children`
 * @param {ChildNode[]} children
 * @returns {void}
 */
function arrangeChildren(parent, children) {
  // Everything before `next` is already in its final place.
  let next = parent.firstChild;

  for (const child of children) {
    // Moving a node drops its focus and selection. So such a node stays, and those in front of it are taken out.
    // Each of them is inserted again when the loop reaches it.
    while (next && next !== child && mustNotMove(child, parent)) {
      const inTheWay = next;
      next = next.nextSibling;
      inTheWay.remove();
    }

    if (next === child) {
      next = child.nextSibling;
    } else {
      parent.insertBefore(child, next);
    }
  }
}

/**
 * Reports whether a node is already in its parent, and holds the focus or the start of the selected text.
 * @param {Node} node
 * @param {Element} parent
 * @returns {boolean}
 */
function mustNotMove(node, parent) {
  if (node.parentNode !== parent) return false;
  return node.contains(document.activeElement) || node.contains(getSelection()?.anchorNode ?? null);
}
