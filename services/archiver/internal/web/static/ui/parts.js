// The pieces that views are made of.

/** @import {Part} from '../lib/dom.js' */
import { h, share } from '../lib/dom.js';
import { ago, stamp } from '../lib/format.js';
import { changed } from '../lib/links.js';

/**
 * @param {string} title
 * @param {Part} aside shown beside the title
 * @param {Part[]} content
 */
export function card(title, aside, ...content) {
  return h('section.card', { 'data-key': title, 'aria-label': title }, h('header', h('h2', title), aside && h('div.aside', aside)), content);
}

/**
 * One large figure.
 * @param {{label: Part, figure: string, note: Part, href?: string}} tile
 */
export function tile({ label, figure, note, href }) {
  return h(href ? 'a.tile' : 'div.tile', { href }, h('span.label', label), h('strong', figure), h('span.muted', note));
}

/**
 * @param {string} title
 * @param {Part} [hint]
 */
export function empty(title, hint) {
  return h('div.empty', h('strong', title), hint && h('p', hint));
}

/**
 * A column: its heading, its cell, and classes such as "num", "grow" or "wide" (left out on a phone).
 * @template T
 * @typedef {[heading: string, cell: (item: T) => Part, classes?: string]} Column
 */

/**
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} key
 * @param {(Column<T> | false)[]} columns
 */
export function table(items, key, columns) {
  const shown = columns.filter((column) => column !== false);
  return h('div.table', h('table',
    h('thead', h('tr', shown.map(([heading, , classes]) => h('th', { scope: 'col', class: classes }, heading)))),
    h('tbody', items.map((item) => h('tr', { 'data-key': key(item) }, shown.map(([, cell, classes]) => h('td', { class: classes }, cell(item))))))));
}

/**
 * @param {URL} url
 * @param {string} next the following page's cursor
 */
export function pager(url, next) {
  const later = url.searchParams.has('cursor');
  return (later || next) && h('nav.pager', { 'aria-label': 'Pages' },
    later && h('a.first', { href: changed(url, {}) }, '← First page'),
    next && h('a.next', { href: changed(url, { cursor: next }), rel: 'next' }, 'Next page →'));
}

/**
 * How long ago, with the time itself on hover.
 * @param {string | undefined} time
 */
export function when(time) {
  return time && h('time', { datetime: time, title: stamp(time) }, ago(time));
}

/**
 * A bar beside a figure that says the same.
 * @param {number} fraction
 * @param {number} [bad] the fraction, of the same whole, that went wrong
 */
export function meter(fraction, bad = 0) {
  return h('span.meter', { 'aria-hidden': 'true' },
    h('span.part', { style: { width: share(fraction - bad) } }), h('span.lost', { style: { width: share(bad) } }));
}

/**
 * Named facts. Those with no value are left out.
 * @param {[string, Part][]} pairs
 */
export function facts(pairs) {
  const given = pairs.filter(([, value]) => (Array.isArray(value) ? value.some(Boolean) : value));
  return given.length > 0 && h('dl.facts', given.map(([name, value]) => h('div', { 'data-key': name }, h('dt', name), h('dd', value))));
}
