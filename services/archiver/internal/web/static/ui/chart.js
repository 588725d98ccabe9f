// A chart of stacked columns, drawn with plain elements and CSS.

import { cssPercent, h } from '../lib/dom.js';
import { formatNumber } from '../lib/format.js';
import { sum } from '../lib/math.js';

/** The most labels on the horizontal axis. */
const maxLabels = 6;

/**
 * One column of the chart.
 * @typedef {object} Stack
 * @property {string} label its place on the horizontal axis
 * @property {string} description shown on hover, and read out by a screen reader
 * @property {Segment[]} segments from the bottom up
 */

/**
 * @typedef {object} Segment
 * @property {string} series a class in parts.css that sets the fill
 * @property {number} value
 */

/**
 * @param {string} name what a screen reader calls the chart
 * @param {Stack[]} stacks
 * @returns {Element}
 */
export function chart(name, stacks) {
  const top = roundUpForScale(Math.max(1, ...stacks.map(totalOf)));
  const scale = [top, top / 2, 0].map((value) => h('span', formatNumber(value)));

  const labelEvery = Math.ceil(stacks.length / maxLabels);
  const columns = stacks.map((stack, i) => column(stack, { top, hasLabel: i % labelEvery === 0 }));

  const descriptions = stacks.filter((stack) => totalOf(stack) !== 0).map((stack) => stack.description);
  return h('div.chart', { role: 'img', 'aria-label': `${name}. ${descriptions.join('; ')}` },
    h('div.scale', scale),
    h('div.stacks', columns),
  );
}

/**
 * Draws a small square in a series' fill, for a legend.
 * @param {string} series
 * @returns {Element}
 */
export function swatch(series) {
  return h(`span.swatch.${series}`);
}

/**
 * @param {Stack} stack
 * @param {{top: number, hasLabel: boolean}} options `top` is the value at the top of the scale
 * @returns {Element}
 */
function column(stack, { top, hasLabel }) {
  const segments = stack.segments
    .filter(({ value }) => value > 0)
    .map(({ series, value }) => h(`span.${series}`, { style: { height: cssPercent(value / top) } }));
  return h('div.stack', { title: stack.description }, segments, hasLabel && h('small', stack.label));
}

/**
 * @param {Stack} stack
 * @returns {number}
 */
function totalOf(stack) {
  return sum(stack.segments.map((segment) => segment.value));
}

/**
 * Returns the first round number at or above a value whose half is a whole number, because the scale also shows the
 * half. For example, 3 gives 4 and 130 gives 160.
 * @param {number} value at least 1
 * @returns {number}
 */
function roundUpForScale(value) {
  const powerOfTen = 10 ** Math.floor(Math.log10(value));
  const factors = powerOfTen > 1 ? [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8] : [2, 4, 6, 8];
  const factor = factors.find((candidate) => candidate * powerOfTen >= value) ?? 10;
  return factor * powerOfTen;
}
