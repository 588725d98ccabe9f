// Adds and removes the prefix under which the archiver serves the page, its --base-path.
//
// The rest of the page knows only paths without the prefix, such as "/tasks", so a view cannot forget it. h() adds it
// to every link, api.js to every request, and this file to the address bar.

/** A prefix like "/tools/taskwire", or ''. This file is at PREFIX/static/lib/base-path.js. */
export const basePath = new URL('../..', import.meta.url).pathname.slice(0, -1);

/**
 * @param {string} href a path from the page's root, such as "/tasks?state=failed". Anything else is left as it is.
 * @returns {string} the address to give to the browser
 */
export function addBasePath(href) {
  return href.startsWith('/') ? basePath + href : href;
}

/**
 * @param {string} address a whole address of this page, as the browser has it
 * @returns {URL} the URL as views know it
 */
export function removeBasePath(address) {
  const url = new URL(address);
  url.pathname = url.pathname.slice(basePath.length);
  return url;
}

/** @returns {URL} the URL in the address bar, as views know it */
export function currentUrl() {
  return removeBasePath(location.href);
}

/**
 * Changes the address bar, and adds an entry to the browser's history.
 * @param {string} href
 * @param {object} state
 * @returns {void}
 */
export function pushUrl(href, state) {
  history.pushState(state, '', addBasePath(href));
}

/**
 * Changes the address bar, and the history's current entry.
 * @param {string} href
 * @param {object} state
 * @returns {void}
 */
export function replaceUrl(href, state) {
  history.replaceState(state, '', addBasePath(href));
}
