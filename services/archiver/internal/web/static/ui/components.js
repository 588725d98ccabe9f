// The general components that views are built from: cards, tiles, tables and the like. They know nothing about tasks,
// pods or nodes.

/** @import {Content} from '../lib/dom.js' */
import { cssPercent, h } from '../lib/dom.js';
import { formatAgo, formatDateTime } from '../lib/format.js';
import { withParams } from '../lib/links.js';

/**
 * Draws a box with a heading.
 * @param {{title: string, aside?: Content}} header `aside` is shown to the right of the title
 * @param {Content[]} content
 * @returns {Element}
 */
export function card({ title, aside }, ...content) {
  const header = h('header', h('h2', title), aside && h('div.aside', aside));
  return h('section.card', { 'data-key': title, 'aria-label': title }, header, content);
}

/**
 * Draws one large figure between a label and a note. With an `href`, the whole tile is a link.
 * @param {{label: Content, figure: string, note: Content, href?: string}} options
 * @returns {Element}
 */
export function tile({ label, figure, note, href }) {
  return h(href ? 'a.tile' : 'div.tile', { href },
    h('span.label', label),
    h('strong', figure),
    h('span.muted', note),
  );
}

/**
 * Draws one of the links with which a card's header switches what the card shows.
 * @param {{label: string, href: string, isCurrent: boolean}} options
 * @returns {Element}
 */
export function tab({ label, href, isCurrent }) {
  return h('a.tab', { href, 'aria-current': isCurrent && 'true' }, label);
}

/**
 * Says that there is nothing to show.
 * @param {string} title
 * @param {Content} [hint] why, or what to do about it
 * @returns {Element}
 */
export function emptyState(title, hint) {
  return h('div.empty', h('strong', title), hint && h('p', hint));
}

/**
 * @template T
 * @typedef {object} Column
 * @property {string} heading
 * @property {(item: T) => Content} cell
 * @property {string} [classes] such as "num" (aligned right), "grow" (takes the spare width) or "wide" (not on a phone)
 */

/**
 * Draws a table with a row for each item.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => string} keyOf identifies an item's row from one refresh to the next
 * @param {(Column<T> | false)[]} optionalColumns `false` stands for a column that is left out
 * @returns {Element}
 */
export function table(items, keyOf, optionalColumns) {
  const columns = optionalColumns.filter((column) => column !== false);
  const headings = columns.map(({ heading, classes }) => h('th', { scope: 'col', class: classes }, heading));
  const rows = items.map((item) => {
    const cells = columns.map(({ cell, classes }) => h('td', { class: classes }, cell(item)));
    return h('tr', { 'data-key': keyOf(item) }, cells);
  });

  const head = h('thead', h('tr', headings));
  return h('div.table', h('table', head, h('tbody', rows)));
}

/**
 * Draws the links to the first and the next page of a list, or nothing if the list has only one page.
 * @param {URL} url
 * @param {string} nextCursor '' on the last page
 * @returns {Content}
 */
export function pager(url, nextCursor) {
  const isFirstPage = !url.searchParams.has('cursor');
  if (isFirstPage && !nextCursor) return null;

  const firstPage = withParams(url, { cursor: '' });
  const nextPage = withParams(url, { cursor: nextCursor });
  return h('nav.pager', { 'aria-label': 'Pages' },
    !isFirstPage && h('a.first', { href: firstPage }, '← First page'),
    nextCursor && h('a.next', { href: nextPage, rel: 'next' }, 'Next page →'),
  );
}

/**
 * Shows how long ago a time was, with the time itself on hover.
 * @param {string | undefined} time
 * @returns {Content}
 */
export function timeAgo(time) {
  if (!time) return null;
  return h('time', { datetime: time, title: formatDateTime(time) }, formatAgo(time));
}

/**
 * Draws a horizontal bar. Screen readers skip it, so a figure beside it must say the same.
 * @param {number} fraction the bar's length, as a fraction of the full width
 * @param {number} [lostFraction] the length of its red end, also as a fraction of the full width
 * @returns {Element}
 */
export function meter(fraction, lostFraction = 0) {
  return h('span.meter', { 'aria-hidden': 'true' },
    h('span.part', { style: { width: cssPercent(fraction - lostFraction) } }),
    h('span.lost', { style: { width: cssPercent(lostFraction) } }),
  );
}

/**
 * Draws a list of names and values. A name with no value is left out.
 * @param {[name: string, value: Content][]} entries
 * @returns {Content}
 */
export function definitionList(entries) {
  const items = entries
    .filter(([, value]) => hasContent(value))
    .map(([name, value]) => h('div', { 'data-key': name }, h('dt', name), h('dd', value)));
  return items.length > 0 && h('dl.facts', items);
}

/**
 * @param {Content} content
 * @returns {boolean}
 */
function hasContent(content) {
  return Array.isArray(content) ? content.some(Boolean) : Boolean(content);
}
