// Usage: the hours that pods requested, those lost to failures, and time spent waiting.

/** @import {Usage, UsageRow, View} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { day, number, percent } from '../lib/format.js';
import { changed, pick, startOf, to } from '../lib/links.js';
import { capital, causeName } from '../lib/words.js';
import { chart, swatch } from '../ui/chart.js';
import { filtersOf, periods } from '../ui/filters.js';
import { card, empty, meter, pager, table, tile } from '../ui/parts.js';

const groups = /** @type {const} */ (['namespace', 'user', 'kind', 'cluster']);
const oneDay = 86_400_000;
const mostDays = 1000;

/** @type {View} */
export async function usage(url) {
  const query = pick(url, 'cluster', 'namespace', 'user', 'kind', 'since', 'until');
  query.since = startOf(query.since || '14d', query.until);
  const by = groups.find((group) => group === url.searchParams.get('by')) ?? 'namespace';
  /** @type {[Usage, Usage, Usage]} */
  const [grouped, daily, lost] = await Promise.all([
    get('usage', { ...query, ...pick(url, 'cursor'), by, limit: 50 }),
    get('usage', { ...query, by: 'day', limit: mostDays }),
    get('usage', { ...query, by: 'cause,fault', limit: 100 }),
  ]);
  const { total } = grouped;
  const f = filtersOf(url);
  // A cluster with no accelerators still gets its bars.
  const measure = total.gpuHours > 0 ? gpu : cpu;

  return {
    title: 'Usage',
    content: [
      h('div.heading', h('h1', 'Usage'), f.form(
        groups.map((group) => f.text(group, capital(group), grouped.items.map((row) => row[group]))),
        f.choice('since', 'Period', [...periods.slice(2), ['365d', 'Last year']], '14d'),
        f.moment('until', 'Until'))),
      h('div.tiles',
        tile({ label: 'GPU-hours', figure: number(total.gpuHours), note: 'requested' }),
        tile({ label: 'CPU-hours', figure: number(total.cpuHours), note: 'requested' }),
        tile({ label: `${measure.name} lost`, figure: number(measure.lost(total)), note: `${percent(measure.lost(total), measure.all(total))} went to failures` }),
        tile({ label: 'Hours waiting', figure: number(total.waitingHours), note: 'summed over pods, until scheduled' })),
      grouped.items.length === 0 ? h('div.card', empty('No pod held or waited for anything in this time.', 'Usage counts what pods request, from when they are scheduled until they end.')) : [
        card(`${measure.name} by day`, [h('span', swatch('part'), 'Not lost'), h('span', swatch('lost'), 'Lost to failures'), 'days in UTC'], days(daily, measure)),
        h('div.columns',
          h('div',
            card('Requested', groups.map((group) => h('a.tab', { href: changed(url, { by: group }), 'aria-current': group === by && 'true' }, `By ${group}`)),
              requested(grouped.items, by, measure, url)),
            pager(url, grouped.next)),
          card('Lost to failures', 'by root cause', losses(lost.items.filter((row) => row.cause), measure, query))),
      ],
    ],
  };
}

/** @typedef {{name: string, all: (row: UsageRow) => number, lost: (row: UsageRow) => number}} Measure */
/** @type {Measure} */
const gpu = { name: 'GPU-hours', all: (row) => row.gpuHours, lost: (row) => row.lostGpuHours };
/** @type {Measure} */
const cpu = { name: 'CPU-hours', all: (row) => row.cpuHours, lost: (row) => row.lostCpuHours };

/**
 * @param {Usage} daily
 * @param {Measure} measure
 */
function days(daily, measure) {
  const rows = new Map(daily.items.map((row) => [row.day, row]));
  const last = Math.ceil(Date.parse(daily.until) / oneDay);
  const first = Math.max(Math.floor(Date.parse(daily.since) / oneDay), last - mostDays);
  return chart(`${measure.name} by day`, Array.from({ length: last - first }, (_, i) => {
    const at = (first + i) * oneDay;
    const row = rows.get(new Date(at).toISOString().slice(0, 10));
    const [all, lost] = row ? [measure.all(row), measure.lost(row)] : [0, 0];
    const label = day(at, 'UTC');
    return { label, title: `${label}: ${number(all)}, of which ${number(lost)} lost`, parts: [{ series: 'part', value: all - lost }, { series: 'lost', value: lost }] };
  }));
}

/**
 * @param {UsageRow[]} rows
 * @param {typeof groups[number]} by
 * @param {Measure} measure
 * @param {URL} url
 */
function requested(rows, by, measure, url) {
  const most = Math.max(...rows.map(measure.all));
  return table(rows, (row) => row[by] ?? '', [
    [capital(by), (row) => (row[by] ? h('a.name', { href: changed(url, { [by]: row[by] }) }, row[by]) : h('span.muted', 'None given'))],
    ['Share', (row) => meter(measure.all(row) / most, measure.lost(row) / most), 'grow wide'],
    ['GPU-hours', (row) => number(row.gpuHours), 'num'],
    ['Lost', (row) => percent(measure.lost(row), measure.all(row)), 'num'],
    ['CPU-hours', (row) => number(row.cpuHours), 'num'],
    ['Hours waiting', (row) => number(row.waitingHours), 'num'],
  ]);
}

/**
 * @param {UsageRow[]} rows
 * @param {Measure} measure
 * @param {Record<string, string>} query
 */
function losses(rows, measure, query) {
  if (rows.length === 0) return empty('Nothing was lost to failures.');
  const most = Math.max(...rows.map(measure.lost));
  return table(rows, (row) => `${row.cause} ${row.fault}`, [
    ['Cause', (row) => h('a.name', { href: to('/tasks', { ...query, cause: row.cause }) }, causeName(row.cause ?? ''))],
    ['Fault', (row) => capital(row.fault ?? 'unknown')],
    ['Share', (row) => meter(measure.lost(row) / most, measure.lost(row) / most), 'grow wide'],
    ['GPU-hours', (row) => number(row.lostGpuHours), 'num'],
    ['CPU-hours', (row) => number(row.lostCpuHours), 'num'],
  ]);
}
