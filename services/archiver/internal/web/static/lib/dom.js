// Builds DOM elements. A string only ever becomes a text node or an attribute's value, and is never parsed as HTML,
// so text that comes from the cluster cannot inject markup.

import { addBasePath } from './base-path.js';
import { clamp } from './math.js';

/**
 * An element's attributes. `true` sets an empty attribute, and `false` or `undefined` sets none. `style` takes an
 * object of CSS properties.
 * @typedef {{[name: string]: string | number | boolean | undefined | Record<string, string>}} Attributes
 */

/**
 * Anything that can be given to h(). Arrays are flattened. `false`, `null`, `undefined` and '' add nothing, so
 * `condition && h(...)` is an optional child. The number 0 is shown, so the condition must not be a number.
 * @typedef {Node | string | number | false | null | undefined | Attributes | ContentList} Content
 */

/** @typedef {Content[]} ContentList */

const svgNamespace = 'http://www.w3.org/2000/svg';
const svgTags = new Set(['svg', 'path']);
const addressAttributes = new Set(['href', 'src']);

/**
 * Creates an element. For example, h('a.name', { href: '/tasks' }, 'Tasks') gives
 * <a class="name" href="/tasks">Tasks</a>. If the page is served under a prefix, the link gets it here.
 *
 * Give the items of a list a `data-key` attribute, so that patch() recognizes them when their order changes.
 * @param {string} selector a tag and its classes, as in "span.badge.good"
 * @param {Content[]} content attributes and children, in any order
 * @returns {Element}
 */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split('.');
  const element = svgTags.has(tag) ? document.createElementNS(svgNamespace, tag) : document.createElement(tag);
  if (classes.length > 0) element.classList.add(...classes);
  addContent(element, content);
  return element;
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Content} content
 * @returns {void}
 */
function addContent(element, content) {
  if (content === false || content === null || content === undefined || content === '') return;

  if (Array.isArray(content)) {
    for (const item of content) addContent(element, item);
  } else if (content instanceof Node) {
    element.append(content);
  } else if (typeof content === 'object') {
    setAttributes(element, content);
  } else {
    element.append(String(content));
  }
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Attributes} attributes
 * @returns {void}
 */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;

    if (typeof value === 'object') {
      setStyle(element, value);
    } else if (addressAttributes.has(name)) {
      element.setAttribute(name, addBasePath(String(value)));
    } else {
      element.setAttribute(name, value === true ? '' : String(value));
    }
  }
}

/**
 * Sets CSS properties through the style object, because the content security policy refuses a style attribute.
 * @param {HTMLElement | SVGElement} element
 * @param {Record<string, string>} properties
 * @returns {void}
 */
function setStyle(element, properties) {
  for (const [name, value] of Object.entries(properties)) {
    element.style.setProperty(name, value);
  }
}

/**
 * Finds an element that index.html is known to have.
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Is like Array.join for content, and leaves out the items that are empty.
 * @param {Content[]} items
 * @param {string} separator
 * @returns {Content[]}
 */
export function joinContent(items, separator) {
  const present = items.filter(Boolean);
  return present.flatMap((item, i) => (i === 0 ? [item] : [separator, item]));
}

/**
 * Turns a fraction into a CSS length from 0% to 100%. NaN, which comes of dividing 0 by 0, gives 0%.
 * @param {number} fraction
 * @returns {string}
 */
export function cssPercent(fraction) {
  const percent = 100 * clamp(fraction || 0, 0, 1);
  return `${percent.toFixed(2)}%`;
}
