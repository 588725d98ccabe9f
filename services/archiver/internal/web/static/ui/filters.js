// Draws a view's filters. Each control shows one query parameter of the URL, and has that parameter's name.
// filter-events.js updates the URL when a control changes.

/** @import {Content} from '../lib/dom.js' */
import { h } from '../lib/dom.js';
import { formatDateTime, formatUtcDate } from '../lib/format.js';
import { readParam } from '../lib/links.js';
import { day } from '../lib/time.js';

/** @typedef {[value: string, label: string]} Option */

/** @type {Option[]} */
export const periods = [
  ['1h', 'Last hour'],
  ['6h', 'Last 6 hours'],
  ['24h', 'Last 24 hours'],
  ['7d', 'Last 7 days'],
  ['14d', 'Last 14 days'],
  ['30d', 'Last 30 days'],
  ['90d', 'Last 90 days'],
];

/** @type {Option[]} */
const periodsOrAnyTime = [['', 'Any time'], ...periods];

/**
 * The limits of a time picker, within those of the API. Typing the year 2026 passes through the years 2, 20 and 202,
 * which these make invalid.
 */
const timeLimits = { min: '1970-01-01T00:00', max: '2100-01-01T00:00' };

/**
 * Draws a link to the same view with no filters.
 * @param {URL} url
 * @returns {Element}
 */
export function clearFiltersLink(url) {
  return h('a', { href: url.pathname }, 'Clear the filters');
}

/** Builds filter controls whose values come from one URL. */
export class Filters {
  #url;

  /** @param {URL} url */
  constructor(url) {
    this.#url = url;
  }

  /**
   * Puts controls in a form, with a "Clear" link if the URL has any parameter.
   * @param {Content[]} controls
   * @returns {Element}
   */
  form(...controls) {
    const clearLink = this.#url.search && h('a.clear', { href: this.#url.pathname }, 'Clear');
    return h('form.filters', { role: 'search' }, controls, clearLink);
  }

  /**
   * Draws a search box, which takes effect while the user types.
   * @param {string} name
   * @param {string} label
   * @param {string} placeholder
   * @returns {Element}
   */
  search(name, label, placeholder) {
    const input = h('input', {
      type: 'search',
      name,
      value: readParam(this.#url, name),
      placeholder,
      autocomplete: 'off',
      spellcheck: 'false',
    });
    return this.#field(name, label, input);
  }

  /**
   * Draws a text box, which takes effect on Enter or when it loses the focus.
   * @param {string} name
   * @param {string} label
   * @param {(string | undefined)[]} [suggestions] in any order; empty and repeated ones are dropped
   * @param {string} [placeholder]
   * @returns {Element}
   */
  text(name, label, suggestions = [], placeholder = 'Any') {
    const listId = `all-${name}`;
    const input = h('input', {
      name,
      value: readParam(this.#url, name),
      placeholder,
      list: listId,
      autocomplete: 'off',
      autocapitalize: 'off',
      spellcheck: 'false',
    });

    const values = [...new Set(suggestions)].filter(Boolean).sort();
    const list = h('datalist', { id: listId }, values.map((value) => h('option', { value })));
    return this.#field(name, label, [input, list]);
  }

  /**
   * Draws a drop-down list. If the URL has a value that is not among the options, it is added to them.
   * @param {string} name
   * @param {string} label
   * @param {Option[]} options
   * @param {string} [defaultValue] the option that applies if the URL has no such parameter
   * @returns {Element}
   */
  select(name, label, options, defaultValue = '') {
    const selectedValue = readParam(this.#url, name) || defaultValue;
    const isListed = options.some(([value]) => value === selectedValue);
    const allOptions = isListed ? options : [...options, [selectedValue, selectedValue]];

    const elements = allOptions.map(([value, text]) => {
      const valueInUrl = value === defaultValue ? '' : value; // Choosing the default removes the parameter.
      return h('option', { value: valueInUrl, selected: value === selectedValue }, text);
    });
    return this.#field(name, label, h('select', { name }, elements));
  }

  /**
   * Draws pickers for the first and the last day of a range, in UTC. In the URL, as in the API, `until` is the day
   * after the last. A picker is empty if the URL's value is not a date.
   * @returns {Element[]}
   */
  dateRange() {
    /** @type {(name: string, label: string, offset: number) => Element} */
    const picker = (name, label, offset) => {
      const param = readParam(this.#url, name);
      const isDate = /^\d{4}-\d\d-\d\d$/.test(param) && !Number.isNaN(Date.parse(param));
      const value = isDate ? formatUtcDate(Date.parse(param) + offset) : '';
      const input = h('input', { type: 'date', name, value, min: '1970-01-01', max: '2100-01-01' });
      return this.#field(name, label, input, isDate);
    };
    return [picker('since', 'From', 0), picker('until', 'To', -day)];
  }

  /**
   * Draws a picker for a date and a time, in the browser's time zone. It is empty if the URL's value is not a time.
   * @param {string} name
   * @param {string} label
   * @returns {Element}
   */
  dateTime(name, label) {
    const time = readParam(this.#url, name);
    const value = isTime(time) ? formatDateTime(time).replace(' ', 'T') : '';
    const input = h('input', { type: 'datetime-local', name, step: 1, value, ...timeLimits });
    return this.#field(name, label, input, value !== '');
  }

  /**
   * Draws the controls for `since` and `until`. The start is either a period that counts back from the end, or a time.
   * @param {string} label of the list of periods
   * @returns {Element[]}
   */
  timeRange(label) {
    const since = readParam(this.#url, 'since');
    /** @type {Option[]} */
    const options = isTime(since) ? [...periodsOrAnyTime, [since, 'From a time']] : periodsOrAnyTime;
    return [this.select('since', label, options), this.dateTime('since', 'From'), this.dateTime('until', 'Until')];
  }

  /**
   * Labels a control. `data-set` highlights a filter that is in use.
   * @param {string} name
   * @param {string} label
   * @param {Content} control
   * @param {boolean} [isSet]
   * @returns {Element}
   */
  #field(name, label, control, isSet = readParam(this.#url, name) !== '') {
    return h('label.field', { 'data-key': name, 'data-set': isSet }, h('span', label), control);
  }
}

/**
 * Tells a time or a date from a period such as "7d". Date.parse alone would take almost any text with a digit.
 * @param {string} value
 * @returns {boolean}
 */
function isTime(value) {
  return /^\d{4}-/.test(value) && !Number.isNaN(Date.parse(value));
}
