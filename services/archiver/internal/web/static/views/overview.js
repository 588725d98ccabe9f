// The overview: what needs attention now, and what has been failing.

/** @import {Alert, List, Overview, Task, View} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { clock, count, day, instant, number, stamp } from '../lib/format.js';
import { changed, pick, scope, to } from '../lib/links.js';
import { causeName } from '../lib/words.js';
import { chart, swatch } from '../ui/chart.js';
import { filtersOf, periods } from '../ui/filters.js';
import { alertList, taskList } from '../ui/lists.js';
import { badge } from '../ui/marks.js';
import { card, empty, tile, when } from '../ui/parts.js';

const limit = 6;
/** So many causes get a fill of their own. The rest share one. */
const fills = 5;
const waits = 'pending,suspended';

/** @type {View} */
export async function overview(url) {
  const within = scope(url);
  const since = pick(url, 'since').since || '24h';
  /** @type {[Overview, List<Alert>, List<Task>, List<Task>]} */
  const [all, alerts, failed, waiting] = await Promise.all([
    get('overview', { ...within, since }),
    get('alerts', { ...within, state: 'open', limit: 100 }),
    get('tasks', { ...within, state: 'failed', since, limit: 100 }),
    get('tasks', { ...within, state: waits, limit }),
  ]);
  const links = {
    running: to('/tasks', { ...within, state: 'running' }),
    waiting: to('/tasks', { ...within, state: waits }),
    failed: to('/tasks', { ...within, state: 'failed', since }),
    alerts: to('/alerts', within),
  };
  const period = periods.find(([value]) => value === since)?.[1].toLowerCase() ?? `since ${stamp(all.since)}`;
  /** @param {Alert} alert */
  const urgency = (alert) => ['warning', 'critical'].indexOf(alert.severity);
  const gravest = alerts.items.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, limit);
  // The API lists by creation, and a long job that has just failed matters most.
  const latest = failed.items.toSorted((a, b) => (instant(b.finishedAt) ?? 0) - (instant(a.finishedAt) ?? 0)).slice(0, limit);
  /** @param {string} href */
  const more = (href) => h('a', { href }, 'See all');
  const f = filtersOf(url);

  return {
    title: 'Overview',
    content: [
      h('div.heading', h('h1', 'Overview'), f.form(
        f.text('cluster', 'Cluster', all.clusters.map((feed) => feed.cluster)),
        f.text('namespace', 'Namespace', [...failed.items, ...waiting.items].map((task) => task.namespace)),
        f.choice('since', 'Failures in', periods, '24h'))),
      h('div.tiles',
        tile({ label: badge('running'), figure: number(all.running), note: 'tasks now', href: links.running }),
        tile({ label: badge('pending', 'Waiting'), figure: number(all.waiting), note: 'pending or suspended', href: links.waiting }),
        tile({ label: badge('failed'), figure: number(all.failed), note: period, href: links.failed }),
        tile({ label: badge('warning', 'Open alerts'), figure: number(all.openAlerts), note: 'one for each problem', href: links.alerts })),
      h('div.columns',
        h('div',
          card('Failures by cause', period, all.failed > 0 ? failures(all, links.failed, url) : empty('No task has failed in this time.')),
          latest.length > 0 && card('Failed tasks', more(links.failed), taskList(latest))),
        h('div',
          card('Feeds', '', feeds(all, url)),
          card('Open alerts', more(links.alerts), gravest.length > 0 ? alertList(gravest) : empty('No alert is open.')),
          card('Waiting tasks', more(links.waiting), waiting.items.length > 0 ? taskList(waiting.items) : empty('Nothing is waiting.')))),
    ],
  };
}

/**
 * @param {Overview} all
 * @param {string} list the address of the failed tasks
 * @param {URL} url
 */
function failures(all, list, url) {
  /** @type {Map<string, number>} */
  const totals = new Map();
  for (const step of all.failures) {
    for (const [code, n] of Object.entries(step.causes ?? {})) totals.set(code, (totals.get(code) ?? 0) + n);
  }
  const codes = [...totals].sort((a, b) => b[1] - a[1] || a[0].localeCompare(b[0])).map(([code]) => code);
  /** @param {string} code */
  const series = (code) => `series-${Math.min(codes.indexOf(code), fills)}`;
  const inDays = Date.parse(all.until) - Date.parse(all.since) > 2 * 86_400_000;
  return [
    chart('Failed tasks over time', all.failures.map(({ at, causes }) => {
      const here = codes.map((code) => ({ code, series: series(code), value: causes?.[code] ?? 0 })).filter((part) => part.value > 0);
      const told = here.map((part) => `${causeName(part.code)} ${part.value}`).join(', ');
      return { label: inDays ? day(at) : clock(at, false), title: `From ${day(at)} ${clock(at, false)}: ${told || 'none'}`, parts: here };
    })),
    h('ul.legend', codes.map((code) => h('li', { 'data-key': code },
      h('a.plain', { href: changed(new URL(list, url), { cause: code }), title: count(totals.get(code) ?? 0, 'task') },
        swatch(series(code)), causeName(code), ' ', h('strong', number(totals.get(code) ?? 0)))))),
  ];
}

/**
 * @param {Overview} all
 * @param {URL} url
 */
function feeds(all, url) {
  if (all.clusters.length === 0) {
    return empty('No cluster has been heard from.', ['Start ', h('code', 'taskwire watcher'), ' on the same NATS, and its cluster appears here.']);
  }
  return h('ul.rows', all.clusters.map(({ cluster, fresh, heardAt }) => h('li', { 'data-key': cluster },
    badge(fresh ? 'fresh' : 'silent'),
    h('div', h('a.name', { href: changed(url, { cluster }) }, cluster), !fresh && h('p', 'Its watcher is not being heard, so its records may be out of date.')),
    h('span.muted', 'heard ', when(heardAt)))));
}
