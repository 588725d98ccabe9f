// The Overview's chart of failed tasks over time, stacked by cause, and its legend.

/** @import {Content} from '../lib/dom.js' */
/** @import {Params} from '../lib/links.js' */
/** @import {FailureStep, Overview} from '../lib/types.js' */
/** @import {Stack} from './chart.js' */
import { h } from '../lib/dom.js';
import { formatCount, formatDate, formatNumber, formatTime } from '../lib/format.js';
import { buildUrl } from '../lib/links.js';
import { day } from '../lib/time.js';
import { causeName } from '../lib/words.js';
import { chart, swatch } from './chart.js';
import { emptyState } from './components.js';

/** The most common causes get the colours series-0 to series-4 of parts.css. All others share series-5. */
const lastSeries = 5;

/** The columns of a longer period are labelled with dates, and not with times of day. */
const maxPeriodForTimeLabels = 2 * day;

/**
 * A cause that occurs in the chart.
 * @typedef {object} CauseTotal
 * @property {string} code
 * @property {number} total how many tasks failed of it in the whole period
 * @property {string} series the class that sets its colour
 */

/**
 * @param {Overview} overview
 * @param {Params} failedQuery the parameters with which the Tasks view lists the same failed tasks
 * @returns {Content}
 */
export function failureChart(overview, failedQuery) {
  if (!overview.failed) return emptyState('No task has failed in this time.');

  const causes = totalsByCause(overview.failures);
  const labelWithDate = Date.parse(overview.until) - Date.parse(overview.since) > maxPeriodForTimeLabels;
  const stacks = overview.failures.map((step) => stackOf(step, causes, labelWithDate));
  const legendItems = causes.map((cause) => legendItem(cause, failedQuery));

  return [chart('Failed tasks over time', stacks), h('ul.legend', legendItems)];
}

/**
 * @param {FailureStep[]} steps
 * @returns {CauseTotal[]} the most common first, and equally common ones by code
 */
function totalsByCause(steps) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const step of steps) {
    for (const [code, count] of Object.entries(step.causes ?? {})) {
      totals.set(code, (totals.get(code) ?? 0) + count);
    }
  }

  return [...totals]
    .map(([code, total]) => ({ code, total }))
    .sort((a, b) => b.total - a.total || a.code.localeCompare(b.code))
    .map((cause, i) => ({ ...cause, series: `series-${Math.min(i, lastSeries)}` }));
}

/**
 * Makes the column for one step of time.
 * @param {FailureStep} step
 * @param {CauseTotal[]} causes
 * @param {boolean} labelWithDate
 * @returns {Stack}
 */
function stackOf(step, causes, labelWithDate) {
  const segments = causes
    .map(({ code, series }) => ({ code, series, value: step.causes?.[code] ?? 0 }))
    .filter(({ value }) => value > 0);
  const counts = segments.map(({ code, value }) => `${causeName(code)} ${value}`).join(', ');

  const date = formatDate(step.at);
  const time = formatTime(step.at, { seconds: false });
  return {
    label: labelWithDate ? date : time,
    description: `From ${date} ${time}: ${counts || 'none'}`,
    segments,
  };
}

/**
 * Shows a cause's colour, name and total, as a link to its failed tasks.
 * @param {CauseTotal} cause
 * @param {Params} failedQuery
 * @returns {Element}
 */
function legendItem({ code, total, series }, failedQuery) {
  const href = buildUrl('/tasks', { ...failedQuery, cause: code });
  const content = [swatch(series), causeName(code), ' ', h('strong', formatNumber(total))];
  return h('li', { 'data-key': code }, h('a.plain', { href, title: formatCount(total, 'task') }, content));
}
