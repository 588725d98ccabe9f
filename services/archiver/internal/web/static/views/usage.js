// The view at /usage: the GPU-hours and CPU-hours that pods requested, those lost to failures, and the time that pods
// spent waiting.

/** @import {Params} from '../lib/links.js' */
/** @import {Hours, Usage, UsageRow, View} from '../lib/types.js' */
/** @import {Stack} from '../ui/chart.js' */
/** @import {Option} from '../ui/filters.js' */
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { formatDate, formatNumber, formatPercent } from '../lib/format.js';
import { buildUrl, periodStart, readParam, readParams, withParams } from '../lib/links.js';
import { day } from '../lib/time.js';
import { capitalize, causeName } from '../lib/words.js';
import { chart, swatch } from '../ui/chart.js';
import { card, emptyState, meter, pager, tab, table, tile } from '../ui/components.js';
import { Filters, periodsOfADayOrMore } from '../ui/filters.js';

const pageSize = 50;
const maxDays = 1000;
const maxCauseRows = 100;
const defaultPeriod = '14d';

/** @type {Option[]} */
const periodOptions = [...periodsOfADayOrMore, ['365d', 'Last year']];

/** The fields that usage can be filtered and grouped by. The URL's `by` parameter chooses the grouping. */
const groupFields = /** @type {const} */ (['namespace', 'user', 'kind', 'cluster']);

/** @typedef {typeof groupFields[number]} GroupField */

/**
 * The kind of hours that the chart and the bars show.
 * @typedef {object} Metric
 * @property {string} name
 * @property {(hours: Hours) => number} requested
 * @property {(hours: Hours) => number} lost
 */

/** @type {Metric} */
const gpuMetric = {
  name: 'GPU-hours',
  requested: (hours) => hours.gpuHours,
  lost: (hours) => hours.lostGpuHours,
};

/** @type {Metric} */
const cpuMetric = {
  name: 'CPU-hours',
  requested: (hours) => hours.cpuHours,
  lost: (hours) => hours.lostCpuHours,
};

/** @type {View} */
export async function usageView(url) {
  const query = readParams(url, ['cluster', 'namespace', 'user', 'kind', 'since', 'until']);
  query.since = periodStart(query.since || defaultPeriod, query.until);
  const groupBy = groupFields.find((field) => field === readParam(url, 'by')) ?? 'namespace';
  /** @type {[Usage, Usage, Usage]} */
  const [byGroup, byDay, byCause] = await Promise.all([
    get('usage', { ...query, cursor: readParam(url, 'cursor'), by: groupBy, limit: pageSize }),
    get('usage', { ...query, by: 'day', limit: maxDays }),
    get('usage', { ...query, by: 'cause,fault', limit: maxCauseRows }),
  ]);

  // A cluster with no accelerators still gets its chart and bars.
  const metric = byGroup.total.gpuHours > 0 ? gpuMetric : cpuMetric;
  const summary = [
    h('div.heading', h('h1', 'Usage'), filterForm(url, byGroup.items)),
    totalTiles(byGroup.total, metric),
  ];
  if (byGroup.items.length === 0) return { title: 'Usage', content: [summary, noUsage()] };

  return {
    title: 'Usage',
    content: [
      summary,
      dailyCard(byDay, metric),
      h('div.columns',
        h('div', requestedCard(byGroup.items, groupBy, metric, url), pager(url, byGroup.next)),
        card({ title: 'Lost to failures', aside: 'by root cause' }, lossTable(byCause.items, metric, query)),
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
  const textFilters = groupFields.map((field) => {
    const suggestions = rows.map((row) => row[field]);
    return filters.text(field, capitalize(field), suggestions);
  });
  return filters.form(
    textFilters,
    filters.select('since', 'Period', periodOptions, defaultPeriod),
    filters.dateTime('until', 'Until'),
  );
}

/**
 * @param {Hours} total
 * @param {Metric} metric
 * @returns {Element}
 */
function totalTiles(total, metric) {
  return h('div.tiles',
    tile({ label: 'GPU-hours', figure: formatNumber(total.gpuHours), note: 'requested' }),
    tile({ label: 'CPU-hours', figure: formatNumber(total.cpuHours), note: 'requested' }),
    tile({
      label: `${metric.name} lost`,
      figure: formatNumber(metric.lost(total)),
      note: `${percentLost(total, metric)} went to failures`,
    }),
    tile({
      label: 'Hours waiting',
      figure: formatNumber(total.waitingHours),
      note: 'summed over pods, until scheduled',
    }),
  );
}

/**
 * @param {Hours} hours
 * @param {Metric} metric
 * @returns {string}
 */
function percentLost(hours, metric) {
  return formatPercent(metric.lost(hours), metric.requested(hours));
}

/** @returns {Element} */
function noUsage() {
  const hint = 'Usage counts what pods request, from when they are scheduled until they end.';
  return h('div.card', emptyState('No pod held or waited for anything in this time.', hint));
}

/**
 * Draws a chart with a column for each day of the period. The API has no row for a day with no usage.
 * @param {Usage} byDay
 * @param {Metric} metric
 * @returns {Element}
 */
function dailyCard(byDay, metric) {
  const rowByDate = new Map(byDay.items.map((row) => [row.day, row]));
  const stacks = dayStarts(byDay).map((dayStart) => {
    const date = new Date(dayStart).toISOString().slice(0, 'YYYY-MM-DD'.length);
    return dailyStack(dayStart, rowByDate.get(date), metric);
  });

  const title = `${metric.name} by day`;
  const legend = [h('span', swatch('part'), 'Not lost'), h('span', swatch('lost'), 'Lost to failures'), 'days in UTC'];
  return card({ title, aside: legend }, chart(title, stacks));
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
 * @param {Metric} metric
 * @returns {Stack}
 */
function dailyStack(dayStart, row, metric) {
  const requested = row ? metric.requested(row) : 0;
  const lost = row ? metric.lost(row) : 0;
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
 * Draws the table of usage by namespace, user, kind or cluster, with tabs that choose among them.
 * @param {UsageRow[]} rows
 * @param {GroupField} groupBy
 * @param {Metric} metric
 * @param {URL} url
 * @returns {Element}
 */
function requestedCard(rows, groupBy, metric, url) {
  const tabs = groupFields.map((field) => {
    return tab({ label: `By ${field}`, href: withParams(url, { by: field }), isCurrent: field === groupBy });
  });

  const largest = Math.max(...rows.map(metric.requested));
  /** @type {(row: UsageRow) => Element} */
  const shareCell = (row) => meter(metric.requested(row) / largest, metric.lost(row) / largest);

  const usageTable = table(rows, (row) => row[groupBy] ?? '', [
    { heading: capitalize(groupBy), cell: (row) => groupCell(row, groupBy, url) },
    { heading: 'Share', cell: shareCell, classes: 'grow wide' },
    { heading: 'GPU-hours', cell: (row) => formatNumber(row.gpuHours), classes: 'num' },
    { heading: 'Lost', cell: (row) => percentLost(row, metric), classes: 'num' },
    { heading: 'CPU-hours', cell: (row) => formatNumber(row.cpuHours), classes: 'num' },
    { heading: 'Hours waiting', cell: (row) => formatNumber(row.waitingHours), classes: 'num' },
  ]);
  return card({ title: 'Requested', aside: tabs }, usageTable);
}

/**
 * Shows a row's namespace, user, kind or cluster, as a link that filters the view by it.
 * @param {UsageRow} row
 * @param {GroupField} groupBy
 * @param {URL} url
 * @returns {Element}
 */
function groupCell(row, groupBy, url) {
  const value = row[groupBy];
  if (!value) return h('span.muted', 'None given');
  return h('a.name', { href: withParams(url, { [groupBy]: value }) }, value);
}

/**
 * Draws the table of hours lost, by cause and fault.
 * @param {UsageRow[]} allRows the row with no cause, which holds the hours that were not lost, is left out
 * @param {Metric} metric
 * @param {Params} query the view's filters, which the links to the tasks keep
 * @returns {Element}
 */
function lossTable(allRows, metric, query) {
  const rows = allRows.filter((row) => row.cause);
  if (rows.length === 0) return emptyState('Nothing was lost to failures.');

  const largest = Math.max(...rows.map(metric.lost));
  /** @type {(row: UsageRow) => Element} */
  const shareCell = (row) => {
    const fraction = metric.lost(row) / largest;
    return meter(fraction, fraction); // The whole bar is red.
  };

  return table(rows, (row) => `${row.cause} ${row.fault}`, [
    { heading: 'Cause', cell: (row) => causeCell(row, query) },
    { heading: 'Fault', cell: (row) => capitalize(row.fault ?? 'unknown') },
    { heading: 'Share', cell: shareCell, classes: 'grow wide' },
    { heading: 'GPU-hours', cell: (row) => formatNumber(row.lostGpuHours), classes: 'num' },
    { heading: 'CPU-hours', cell: (row) => formatNumber(row.lostCpuHours), classes: 'num' },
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
