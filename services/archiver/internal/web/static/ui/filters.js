// Filters. Each control stands for one parameter of the address.

/** @import {Part} from '../lib/dom.js' */
import { h } from '../lib/dom.js';
import { stamp } from '../lib/format.js';
import { changed } from '../lib/links.js';

const typingPause = 250;

/** @type {[string, string][]} */
export const periods = [['1h', 'Last hour'], ['6h', 'Last 6 hours'], ['24h', 'Last 24 hours'], ['7d', 'Last 7 days'], ['14d', 'Last 14 days'], ['30d', 'Last 30 days'], ['90d', 'Last 90 days']];

/**
 * Makes the controls for an address.
 * @param {URL} url
 */
export function filtersOf(url) {
  /** @param {string} name */
  const value = (name) => url.searchParams.get(name) ?? '';
  /** @type {(name: string, label: string, ...control: Part[]) => Element} */
  const field = (name, label, ...control) => h('label.field', { 'data-key': name, 'data-set': value(name) !== '' }, h('span', label), control);
  return {
    /** @param {Part[]} controls */
    form: (...controls) => h('form.filters', { role: 'search' }, controls, url.search && h('a.clear', { href: url.pathname }, 'Clear')),

    /** @type {(label: string, placeholder: string, name?: string) => Element} */
    search: (label, placeholder, name = 'q') => field(name, label, h('input', { type: 'search', name, value: value(name), placeholder, autocomplete: 'off', spellcheck: 'false' })),

    /** @type {(name: string, label: string, suggestions?: (string | undefined)[]) => Element} */
    text: (name, label, suggestions = []) => field(name, label,
      h('input', { name, value: value(name), placeholder: 'Any', list: `all-${name}`, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false' }),
      h('datalist', { id: `all-${name}` }, [...new Set(suggestions)].sort().map((each) => each && h('option', { value: each })))),

    /** @type {(name: string, label: string, options: [string, string][], usual?: string) => Element} */
    choice: (name, label, options, usual = '') => {
      const chosen = value(name) || usual;
      const all = options.some(([option]) => option === chosen) ? options : [...options, [chosen, chosen]];
      return field(name, label, h('select', { name }, all.map(([option, text]) => h('option', { value: option === usual ? '' : option, selected: option === chosen }, text))));
    },

    /** @type {(name: string, label: string) => Element} */
    moment: (name, label) => field(name, label,
      h('input', { type: 'datetime-local', name, step: 1, value: Date.parse(value(name)) ? stamp(value(name)).replace(' ', 'T') : '' })),
  };
}

/**
 * Puts the controls back to what the address says.
 * @param {HTMLElement} root
 */
export function resetFilters(root) {
  root.querySelectorAll('form').forEach((form) => form.reset());
}

/**
 * Goes to a new address whenever a control changes. A search does so as it is typed.
 * @param {HTMLElement} root
 * @param {(address: string, how: {filter: string}) => void} go
 */
export function followFilters(root, go) {
  let timer = 0;
  /** @param {Event} event */
  const follow = ({ target: control, type }) => {
    if (!(control instanceof HTMLInputElement || control instanceof HTMLSelectElement) || !control.closest('.filters')) return;
    const path = location.pathname;
    const apply = () => {
      const url = new URL(location.href);
      const isTime = control.type === 'datetime-local' && control.value !== '';
      const value = isTime ? new Date(control.value).toISOString().replace('.000', '') : control.value.trim();
      if (url.pathname === path && value !== (url.searchParams.get(control.name) ?? '')) go(changed(url, { [control.name]: value, page: '' }), { filter: control.name });
    };
    if (type === 'change' || control.type === 'search') {
      clearTimeout(timer);
      if (type === 'change') apply();
      else timer = setTimeout(apply, typingPause);
    }
  };
  root.addEventListener('input', follow);
  root.addEventListener('change', follow);
  root.addEventListener('submit', (event) => event.preventDefault());
}
