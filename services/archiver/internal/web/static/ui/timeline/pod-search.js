// Chooses which pods of a large task get a lane of their own: one page of those that match a search. The search is the
// URL's `find` parameter, and the page is its `page` parameter.

/** @import {Pod} from '../../lib/types.js' */
/** @import {PodRow} from './pod-rows.js' */
import { h } from '../../lib/dom.js';
import { formatNumber } from '../../lib/format.js';
import { readParam, withParams } from '../../lib/links.js';
import { clamp } from '../../lib/math.js';
import { parseTime } from '../../lib/time.js';
import { causeName, isCrashLooping, rankName } from '../../lib/words.js';
import { Filters } from '../filters.js';
import { hasPod } from './pod-rows.js';

const pageSize = 20;

/**
 * @typedef {object} PodPage
 * @property {PodRow[]} rows the rows on this page
 * @property {number} number which page it is, counted from 1
 * @property {number} pageCount at least 1
 * @property {number} offset how many rows are on earlier pages
 * @property {number} matchCount how many rows are on all pages
 */

/**
 * Returns the page that has the open pod, or else the one that the URL asks for. Pods in trouble come first, in the
 * order in which their trouble began.
 * @param {PodRow[]} rows
 * @param {{blamedPod: Pod | undefined, openPod: Pod | undefined}} pods
 * @param {URL} url
 * @returns {PodPage}
 */
export function searchPods(rows, { blamedPod, openPod }, url) {
  const search = readParam(url, 'find').toLowerCase();
  const matches = rows
    .filter(({ pods }) => pods.some((pod) => matchesSearch(pod, search)))
    .sort((a, b) => sortKey(a.pod, blamedPod) - sortKey(b.pod, blamedPod));

  const pageCount = Math.max(Math.ceil(matches.length / pageSize), 1);
  const requestedPage = parseInt(readParam(url, 'page'), 10) || 1;
  const openIndex = openPod ? matches.findIndex((row) => hasPod(row, openPod)) : -1;
  const number = openIndex >= 0 ? Math.floor(openIndex / pageSize) + 1 : clamp(requestedPage, 1, pageCount);
  const offset = (number - 1) * pageSize;

  return { rows: matches.slice(offset, offset + pageSize), number, pageCount, offset, matchCount: matches.length };
}

/**
 * Draws the search box, and the links to the previous and the next page.
 * @param {PodPage} page
 * @param {URL} url
 * @returns {Element}
 */
export function podSearchControls(page, url) {
  const searchBox = new Filters(url).search('find', 'Find a pod', 'Name, rank, node, state or cause');
  const previousPage = withParams(url, { pod: '', page: page.number - 1 });
  const nextPage = withParams(url, { pod: '', page: page.number + 1 });

  return h('div.choose',
    h('form.filters', searchBox),
    h('span.muted', describePage(page)),
    page.number > 1 && h('a.earlier', { href: previousPage }, '← Previous'),
    page.number < page.pageCount && h('a.later', { href: nextPage }, 'Next →'),
  );
}

/**
 * @param {PodPage} page
 * @returns {string}
 */
function describePage({ rows, offset, matchCount }) {
  if (matchCount === 0) return 'No pod matches.';

  const first = formatNumber(offset + 1);
  const last = formatNumber(offset + rows.length);
  return `${first}–${last} of ${formatNumber(matchCount)}, earliest trouble first`;
}

/**
 * @param {Pod} pod
 * @param {string} search in lower case
 * @returns {boolean}
 */
function matchesSearch(pod, search) {
  const texts = [pod.name, rankName(pod), pod.node, pod.state, pod.cause && causeName(pod.cause.code)];
  if (pod.cause?.victim) texts.push('victim');
  if (isCrashLooping(pod)) texts.push('crash loop');
  return texts.some((text) => text?.toLowerCase().includes(search));
}

/**
 * Puts the pod that is blamed before all others, and pods whose cause has no time, or that have none, last.
 * @param {Pod} pod
 * @param {Pod | undefined} blamedPod
 * @returns {number}
 */
function sortKey(pod, blamedPod) {
  if (pod === blamedPod) return 0;
  return parseTime(pod.troubledAt ?? pod.cause?.at) ?? Number.MAX_SAFE_INTEGER;
}
