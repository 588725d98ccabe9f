// Keeps the URL and the controls of filters.js in step. The listeners are on the element that holds the view, and not
// on the controls, which come and go with each view.

import { readParam, withParams } from '../lib/links.js';

/** A search takes effect once the user has stopped typing for this many milliseconds. */
const typingPause = 250;

/** @typedef {HTMLInputElement | HTMLSelectElement} Control */
/** @typedef {(href: string, options: {filter: string}) => void} Navigate */

/**
 * Navigates whenever a filter changes.
 * @param {HTMLElement} root
 * @param {Navigate} navigate
 * @returns {void}
 */
export function listenToFilters(root, navigate) {
  let typingTimer = 0;

  root.addEventListener('change', (event) => {
    const control = filterControl(event);
    if (!control) return;

    clearTimeout(typingTimer);
    applyFilter(control, navigate);
  });

  root.addEventListener('input', (event) => {
    const control = filterControl(event);
    if (control?.type !== 'search') return;

    const path = location.pathname;
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => {
      const isSameView = location.pathname === path; // The user may have followed a link in the meantime.
      if (isSameView) applyFilter(control, navigate);
    }, typingPause);
  });

  // Enter also fires "change", which does the work.
  root.addEventListener('submit', (event) => event.preventDefault());
}

/**
 * Puts the controls back to what the URL says. patch() alone does not, because it keeps what the user has typed.
 * @param {HTMLElement} root
 * @returns {void}
 */
export function resetFilters(root) {
  for (const form of root.querySelectorAll('form')) form.reset();
}

/**
 * Returns the control that an event came from, if it is a filter.
 * @param {Event} event
 * @returns {Control | undefined}
 */
function filterControl({ target }) {
  const isControl = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
  return isControl && target.closest('.filters') ? target : undefined;
}

/**
 * Navigates to the first page of the current view with a control's value, unless the URL already has that value.
 * @param {Control} control
 * @param {Navigate} navigate
 * @returns {void}
 */
function applyFilter(control, navigate) {
  const url = new URL(location.href);
  const value = valueForUrl(control);
  if (value === readParam(url, control.name)) return;

  navigate(withParams(url, { [control.name]: value, page: '' }), { filter: control.name });
}

/**
 * Returns a control's value. A time is converted to UTC, so that the link means the same in every time zone.
 * @param {Control} control
 * @returns {string}
 */
function valueForUrl(control) {
  const isTime = control.type === 'datetime-local' && control.value !== '';
  if (isTime) return new Date(control.value).toISOString().replace('.000', '');
  return control.value.trim();
}
