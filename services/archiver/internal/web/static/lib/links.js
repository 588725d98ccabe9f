// Reads and builds the page's URLs. Everything that a view shows follows from its URL, so any view can be shared as
// a link. The paths here lack the page's prefix: see base-path.js.

import { day, hour } from './time.js';

/**
 * Query parameters. Those that are '', 0 or undefined are left out of a URL.
 * @typedef {Record<string, string | number | undefined>} Params
 */

/**
 * Encodes a query string, without the "?".
 * @param {Params} params
 * @returns {string}
 */
export function encodeQuery(params) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(params)) {
    if (value) query.set(name, String(value));
  }
  return query.toString();
}

/**
 * Builds a link from a path and its query parameters.
 * @param {string} path
 * @param {Params} params
 * @returns {string}
 */
export function buildUrl(path, params) {
  const query = encodeQuery(params);
  return query ? `${path}?${query}` : path;
}

/**
 * Builds a link to the same view with some parameters changed; '' removes one. The link leads to the first page of a
 * list, unless the changes include a cursor.
 * @param {URL} url
 * @param {Params} changes
 * @returns {string}
 */
export function withParams(url, changes) {
  const current = Object.fromEntries(url.searchParams);
  return buildUrl(url.pathname, { ...current, cursor: '', ...changes });
}

/**
 * Builds the link to one task's view.
 * @param {string} id
 * @returns {string}
 */
export function taskUrl(id) {
  return `/tasks/${encodeURIComponent(id)}`;
}

/**
 * Builds the link to one node's view.
 * @param {string} cluster
 * @param {string} name
 * @param {Params} [params]
 * @returns {string}
 */
export function nodeUrl(cluster, name, params = {}) {
  return buildUrl(`/nodes/${encodeURIComponent(name)}`, { cluster, ...params });
}

/**
 * @param {URL} url
 * @param {string} name
 * @returns {string} '' if the URL has no such parameter
 */
export function readParam(url, name) {
  return url.searchParams.get(name) ?? '';
}

/**
 * @param {URL} url
 * @param {string[]} names
 * @returns {Record<string, string>} a value for every name, as readParam gives it
 */
export function readParams(url, names) {
  return Object.fromEntries(names.map((name) => [name, readParam(url, name)]));
}

/**
 * Reads the cluster and the namespace, the two filters that stay set when the user moves to another view.
 * @param {URL} url
 * @returns {Record<string, string>}
 */
export function readScope(url) {
  return readParams(url, ['cluster', 'namespace']);
}

/**
 * Returns the `since` to send to the API. The API counts a period such as "7d" back from now, but on the page it counts
 * back from `until`. So if `until` is a time, the period becomes a time too. Anything else is passed on as it is.
 * @param {string} since
 * @param {string} until
 * @returns {string}
 */
export function periodStart(since, until) {
  const period = /^(\d{1,4})([hd])$/.exec(since);
  const end = Date.parse(until);
  if (!period || Number.isNaN(end)) return since;

  const [, amount, unit] = period;
  const length = Number(amount) * (unit === 'h' ? hour : day);
  return new Date(end - length).toISOString();
}
