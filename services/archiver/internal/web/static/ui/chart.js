// A chart of stacked columns.

import { h, share } from '../lib/dom.js';
import { number } from '../lib/format.js';

const mostLabels = 6;

/**
 * @typedef {object} Stack
 * @property {string} label on the axis
 * @property {string} title on hover, and for a screen reader
 * @property {{series: string, value: number}[]} parts from the bottom up; a series is a class that sets the fill
 */

/** @param {Stack} stack */
const height = (stack) => stack.parts.reduce((sum, part) => sum + part.value, 0);

/**
 * The first round number at or above n whose half is whole.
 * @param {number} n
 */
function ceiling(n) {
  const unit = 10 ** Math.max(Math.floor(Math.log10(n)), 0);
  return unit * ((unit > 1 ? [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8] : [2, 4, 6, 8]).find((step) => step * unit >= n) ?? 10);
}

/**
 * @param {string} name
 * @param {Stack[]} stacks
 */
export function chart(name, stacks) {
  const top = ceiling(Math.max(1, ...stacks.map(height)));
  const every = Math.ceil(stacks.length / mostLabels);
  const told = stacks.filter(height).map((stack) => stack.title).join('; ');
  return h('div.chart', { role: 'img', 'aria-label': `${name}. ${told}` },
    h('div.scale', [top, top / 2, 0].map((n) => h('span', number(n)))),
    h('div.stacks', stacks.map((stack, i) => h('div.stack', { title: stack.title },
      stack.parts.map(({ series, value }) => value > 0 && h(`span.${series}`, { style: { height: share(value / top) } })),
      i % every === 0 && h('small', stack.label)))));
}

/**
 * A series' sample, for a legend.
 * @param {string} series
 */
export function swatch(series) {
  return h(`span.swatch.${series}`);
}
