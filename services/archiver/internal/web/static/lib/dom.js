// Builds elements. Strings only ever become text nodes and attribute values.

/** @typedef {{[name: string]: string | number | boolean | undefined | Record<string, string>}} Attributes */
/** @typedef {Node | string | number | false | null | undefined | Attributes | Parts} Part */
/** @typedef {Part[]} Parts */

const svgTags = new Set(['svg', 'path']);

/**
 * Makes an element from "tag.class.class", attributes and children. A `data-key`
 * attribute keeps it the same element across live updates.
 * @param {string} selector
 * @param {Parts} parts
 */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split('.');
  const element = svgTags.has(tag) ? document.createElementNS('http://www.w3.org/2000/svg', tag) : document.createElement(tag);
  if (classes.length > 0) element.classList.add(...classes);
  add(element, parts);
  return element;
}

/**
 * @param {HTMLElement | SVGElement} element
 * @param {Part} part
 */
function add(element, part) {
  if (part === false || part === null || part === undefined || part === '') return;
  if (Array.isArray(part)) part.forEach((each) => add(element, each));
  else if (part instanceof Node) element.append(part);
  else if (typeof part !== 'object') element.append(String(part));
  else {
    for (const [name, value] of Object.entries(part)) {
      // The content security policy refuses a style attribute, but not the style object.
      if (typeof value === 'object') Object.entries(value).forEach(([key, text]) => element.style.setProperty(key, text));
      else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value));
    }
  }
}

/**
 * Finds an element of index.html.
 * @param {string} id
 */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Puts a separator between the parts that are there.
 * @param {Parts} parts
 * @param {string} separator
 * @returns {Parts}
 */
export function joined(parts, separator) {
  return parts.filter(Boolean).flatMap((part, i) => (i === 0 ? [part] : [separator, part]));
}

/**
 * A fraction as a CSS length, kept between nothing and the whole.
 * @param {number} fraction
 */
export function share(fraction) {
  return `${(100 * Math.min(Math.max(fraction || 0, 0), 1)).toFixed(2)}%`;
}
