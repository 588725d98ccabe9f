// The view at /usage: what pods requested and what that cost, what was lost to failures, and how long tasks waited.

/** @import {Params} from '../lib/links.js' */
/** @import {Usage, UsageRow, UsageUnit, View} from '../lib/types.js' */
/** @import {Stack} from '../ui/chart.js' */
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { formatDate, formatNumber, formatUtcDate } from '../lib/format.js';
import { buildUrl, periodStart, readParam, readParams, withParams } from '../lib/links.js';
import { day } from '../lib/time.js';
import { capitalize, causeName } from '../lib/words.js';
import { icon } from '../ui/badges.js';
import { chart, swatch } from '../ui/chart.js';
import { card, emptyState, meter, pager, tab, table } from '../ui/components.js';
import { Filters } from '../ui/filters.js';
import { filterFields, requestedCard } from '../ui/usage-table.js';
import { costHeading, formatCost, hasPrices, totalTiles } from '../ui/usage-totals.js';
import { defaultPeriod, windowBar } from '../ui/usage-window.js';

const pageSize = 50;
const maxDays = 1000;
const maxCauseRows = 100;

/** @type {UsageUnit} */
const gpuUnit = {
  param: '',
  name: 'GPU-hours',
  requested: (hours) => hours.gpuHours,
  lost: (hours) => hours.lostGpuHours,
};

/** @type {UsageUnit} */
const cpuUnit = {
  param: 'cpu',
  name: 'CPU-hours',
  requested: (hours) => hours.cpuHours,
  lost: (hours) => hours.lostCpuHours,
};

/** @type {View} */
export async function usageView(url) {
  const query = readParams(url, [...filterFields, 'since', 'until']);
  query.since = periodStart(query.since || defaultPeriod, query.until);
  const by = readParam(url, 'by').replaceAll(' ', '');
  /** @type {[Usage, Usage, Usage]} */
  const [byGroup, byDay, byCause] = await Promise.all([
    get('usage', { ...query, cursor: readParam(url, 'cursor'), by, limit: pageSize }),
    get('usage', { ...query, by: 'day', limit: maxDays }),
    get('usage', { ...query, by: 'cause,fault', limit: maxCauseRows }),
  ]);

  const summary = [
    h('div.heading', h('h1', 'Usage'), filterForm(url, byGroup.items)),
    windowBar(byGroup, query, url),
    totalTiles(byGroup),
  ];
  if (byGroup.items.length === 0) return { title: 'Usage', content: [summary, noUsage()] };

  // Only the user changes the unit, so that a filter cannot turn lost GPU-hours into CPU-hours.
  const unit = readParam(url, 'unit') === cpuUnit.param ? cpuUnit : gpuUnit;
  const notes = byGroup.notes?.map((note) => h('div.trouble.note', { role: 'note' }, icon('warning'), h('p', note)));
  return {
    title: 'Usage',
    content: [
      summary,
      notes,
      requestedCard(byGroup, unit, url),
      pager(url, byGroup.next),
      h('div.columns.losses',
        dailyCard(byDay, unit, url),
        card({ title: 'Lost to failures', aside: 'by root cause' }, lossTable(byCause, unit, query)),
      ),
    ],
  };
}

/**
 * @param {URL} url
 * @param {UsageRow[]} rows the source of the suggestions
 * @returns {Element}
 */
function filterForm(url, rows) {
  const filters = new Filters(url);
  const textFilters = filterFields.map((field) => {
    const suggestions = rows.map((row) => row[field]);
    return filters.text(field, capitalize(field), suggestions);
  });
  return filters.form(textFilters, filters.dateRange());
}

/** @returns {Element} */
function noUsage() {
  const hint = 'Usage counts what pods request, from when they are scheduled until they end.';
  return h('div.card', emptyState('No pod held or waited for anything in this time.', hint));
}

/**
 * Draws a chart with a column for each day of the period. The API has no row for a day with no usage.
 * @param {Usage} byDay
 * @param {UsageUnit} unit
 * @param {URL} url
 * @returns {Element}
 */
function dailyCard(byDay, unit, url) {
  const title = `${unit.name} by day`;
  const tabs = [gpuUnit, cpuUnit].map((each) => {
    return tab({ label: each.name, href: withParams(url, { unit: each.param }), isCurrent: each === unit });
  });
  if (unit.requested(byDay.total) === 0) {
    return card({ title, aside: tabs }, emptyState(`No ${unit.name} were requested in this time.`));
  }

  const rowByDate = new Map(byDay.items.map((row) => [row.day, row]));
  const stacks = dayStarts(byDay).map((start) => dailyStack(start, rowByDate.get(formatUtcDate(start)), unit));
  const legend = h('div.legend.aside',
    h('span', swatch('part'), 'Not lost'),
    h('span', swatch('lost'), 'Lost to failures'),
    'days in UTC',
  );
  return card({ title, aside: tabs }, chart(title, stacks), legend);
}

/**
 * Returns the start of each UTC day that a period touches, or of the last `maxDays` of them.
 * @param {{since: string, until: string}} period
 * @returns {number[]}
 */
function dayStarts({ since, until }) {
  // These count days from 1970. `endDay` is the first day after the period.
  const endDay = Math.ceil(Date.parse(until) / day);
  const firstDay = Math.max(Math.floor(Date.parse(since) / day), endDay - maxDays);
  return Array.from({ length: endDay - firstDay }, (_, i) => (firstDay + i) * day);
}

/**
 * @param {number} dayStart
 * @param {UsageRow | undefined} row
 * @param {UsageUnit} unit
 * @returns {Stack}
 */
function dailyStack(dayStart, row, unit) {
  const requested = row ? unit.requested(row) : 0;
  const lost = row ? unit.lost(row) : 0;
  const label = formatDate(dayStart, 'UTC');

  return {
    label,
    description: `${label}: ${formatNumber(requested)}, of which ${formatNumber(lost)} lost`,
    segments: [
      { series: 'part', value: requested - lost },
      { series: 'lost', value: lost },
    ],
  };
}

/**
 * Draws the table of hours lost, by cause and fault.
 * @param {Usage} byCause its row with no cause, which holds the hours that were not lost, is left out
 * @param {UsageUnit} unit
 * @param {Params} query the view's filters, which the links to the tasks keep
 * @returns {Element}
 */
function lossTable(byCause, unit, query) {
  const rows = byCause.items.filter((row) => row.cause);
  if (rows.length === 0) return emptyState('Nothing was lost to failures.');

  const largest = Math.max(...rows.map(unit.lost));
  /** @type {(row: UsageRow) => Element} */
  const shareCell = (row) => {
    const fraction = unit.lost(row) / largest;
    return meter(fraction, fraction); // The whole bar is red.
  };

  const costTitle = costHeading('Cost', byCause);
  return table(rows, (row) => `${row.cause} ${row.fault}`, [
    { heading: 'Cause', cell: (row) => causeCell(row, query) },
    { heading: 'Fault', cell: (row) => capitalize(row.fault ?? 'unknown') },
    { heading: 'Share', cell: shareCell, classes: 'grow wide' },
    { heading: 'GPU-hours', cell: (row) => formatNumber(row.lostGpuHours), classes: 'num' },
    { heading: 'CPU-hours', cell: (row) => formatNumber(row.lostCpuHours), classes: 'num' },
    hasPrices(byCause) && { heading: costTitle, cell: (row) => formatCost(row.lostCost), classes: 'num wide' },
  ]);
}

/**
 * Shows a row's cause, as a link to the tasks that have it.
 * @param {UsageRow} row
 * @param {Params} query
 * @returns {Element}
 */
function causeCell({ cause = '' }, query) {
  return h('a.name', { href: buildUrl('/tasks', { ...query, cause }) }, causeName(cause));
}
