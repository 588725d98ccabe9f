// Addresses. All that a view shows follows from its address.

/** @typedef {Record<string, string | number | undefined>} Changes */

/**
 * A path with parameters. Empty ones are left out.
 * @param {string} path
 * @param {Changes} [parameters]
 */
export function to(path, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  const query = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
  return query ? `${path}?${query}` : path;
}

/**
 * The same view with some parameters changed, and back on its first page.
 * @param {URL} url
 * @param {Changes} changes
 */
export function changed(url, changes) {
  return to(url.pathname, { ...Object.fromEntries(url.searchParams), cursor: '', ...changes });
}

/**
 * @param {URL} url
 * @param {string[]} names
 * @returns {Record<string, string>}
 */
export function pick(url, ...names) {
  return Object.fromEntries(names.map((name) => [name, url.searchParams.get(name) ?? '']));
}

/**
 * The parameters that follow the reader from view to view.
 * @param {URL} url
 */
export function scope(url) {
  return pick(url, 'cluster', 'namespace');
}

/**
 * Where a period such as 7d starts. It counts back from its end, if it has one.
 * @param {string} since
 * @param {string} until
 */
export function startOf(since, until) {
  const [, n, unit] = /^(\d{1,4})([hd])$/.exec(since) ?? [];
  const start = Date.parse(until) - Number(n) * (unit === 'h' ? 3_600_000 : 86_400_000);
  return Number.isNaN(start) ? since : new Date(start).toISOString();
}

/** @param {string} id */
export function toTask(id) {
  return `/tasks/${encodeURIComponent(id)}`;
}
