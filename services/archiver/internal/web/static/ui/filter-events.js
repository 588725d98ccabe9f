// Keeps the URL and the controls of filters.js in step. The listeners are on the element that holds the view, and not
// on the controls, which come and go with each view.

import { currentUrl } from '../lib/base-path.js';
import { formatUtcDate } from '../lib/format.js';
import { readParam, withParams } from '../lib/links.js';
import { day } from '../lib/time.js';

/** A search takes effect once the user has stopped typing for this many milliseconds. */
const typingPause = 250;

/** The parameters of the start and the end of a range of times. */
const rangeParams = ['since', 'until'];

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

    if (control.type === 'search') clearTimeout(typingTimer);
    applyFilter(control, navigate);
  });

  // A time that is still invalid when the user presses Enter would otherwise be ignored in silence.
  root.addEventListener('keydown', (event) => {
    if (event.key === 'Enter') filterControl(event)?.reportValidity();
  });

  root.addEventListener('input', (event) => {
    const control = filterControl(event);
    if (control?.type !== 'search') return;

    const path = currentUrl().pathname;
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => {
      const isSameView = currentUrl().pathname === path; // The user may have followed a link in the meantime.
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
  for (const input of root.querySelectorAll('input')) input.setCustomValidity('');
}

/**
 * Puts the controls of one parameter back to what the URL says, except the one that the user is in. A period and a
 * time can both stand for `since`, and setting either must undo the other.
 * @param {HTMLElement} root
 * @param {string} name
 * @returns {void}
 */
export function resetOtherControls(root, name) {
  const controls = [...root.querySelectorAll(`.filters [name="${name}"]`)];
  if (controls.length < 2) return;

  for (const control of controls.filter((other) => other !== document.activeElement)) {
    if (control instanceof HTMLInputElement) control.value = control.defaultValue;
    if (control instanceof HTMLSelectElement) {
      for (const option of control.options) option.selected = option.defaultSelected;
    }
  }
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
 * Navigates to the first page of the current view with a control's value, unless the URL already has that value. It
 * waits for a value that is invalid, such as a time that is half typed, to be completed.
 * @param {Control} control
 * @param {Navigate} navigate
 * @returns {void}
 */
function applyFilter(control, navigate) {
  const url = currentUrl();
  const changed = [control, ...releaseOrHoldRange(control)].filter((each) => {
    return each.validity.valid && valueForUrl(each) !== readParam(url, each.name);
  });
  if (changed.length === 0) return;

  const values = Object.fromEntries(changed.map((each) => [each.name, valueForUrl(each)]));
  navigate(withParams(url, { ...values, page: '' }), { filter: control.name });
}

/**
 * Makes one end of a range of times invalid if it has just been moved past the other. Once the two are in order again,
 * it returns the ends that were held back, so that they take effect too.
 * @param {Control} control
 * @returns {Control[]}
 */
function releaseOrHoldRange(control) {
  /** @type {HTMLInputElement[]} */
  const ends = [...(control.form?.querySelectorAll('input') ?? [])].filter(({ name }) => rangeParams.includes(name));
  if (ends.length < 2 || !rangeParams.includes(control.name)) return [];

  const isHalfTyped = ends.some(({ validity }) => validity.badInput || validity.rangeUnderflow);
  if (isHalfTyped) return [];

  const [start, end] = ends;
  const isStartReplaced = control instanceof HTMLSelectElement; // A period has been chosen in its place.
  if (!isStartReplaced && start.valueAsNumber > end.valueAsNumber) {
    control.setCustomValidity('The start must not be later than the end.');
    return [];
  }

  const held = ends.filter(({ validity }) => validity.customError);
  for (const each of held) each.setCustomValidity('');
  return held.filter(({ name }) => name !== control.name);
}

/**
 * Returns a control's value. A time is converted to UTC, so that the link means the same in every time zone.
 * @param {Control} control
 * @returns {string}
 */
function valueForUrl(control) {
  const isTime = control.type === 'datetime-local' && control.value !== '';
  if (isTime) return new Date(control.value).toISOString().replace('.000', '');

  // The user picks the last day of a range, but `until` is where the next day starts.
  const isLastDay = control.type === 'date' && control.name === 'until' && control.value !== '';
  if (isLastDay) return formatUtcDate(Date.parse(control.value) + day);
  return control.value.trim();
}
