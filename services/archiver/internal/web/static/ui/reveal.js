// Scrolls to the details that a link has opened, which can be far from the link itself. Such details have the attribute
// `data-opened-by`, with the name of the URL's parameter that opens them.

import { readParam } from '../lib/links.js';

/**
 * Scrolls to the details whose parameter has just changed. If the same URL was followed again, or the view is new, it
 * scrolls to the first that are open.
 * @param {HTMLElement} root
 * @param {URL} url
 * @param {URL | undefined} previousUrl undefined if another view was shown before, or none
 * @returns {void}
 */
export function revealDetails(root, url, previousUrl) {
  const opened = [...root.querySelectorAll('[data-opened-by]')].find((details) => {
    if (!previousUrl || previousUrl.href === url.href) return true;

    const name = details.getAttribute('data-opened-by') ?? '';
    return readParam(url, name) !== readParam(previousUrl, name);
  });
  opened?.scrollIntoView({ block: 'nearest' });
}
