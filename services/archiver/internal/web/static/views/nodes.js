// Nodes: their state, their accelerators, and what runs on them now or ran at a chosen time.

/** @import {ClusterNode, List, NodeFailures, Tenant, View} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h, joined } from '../lib/dom.js';
import { count, number, percent, stamp } from '../lib/format.js';
import { changed, pick, scope, startOf, to, toTask } from '../lib/links.js';
import { causeName } from '../lib/words.js';
import { filtersOf, periods } from '../ui/filters.js';
import { badge } from '../ui/marks.js';
import { card, empty, meter, pager, table, tile, when } from '../ui/parts.js';

/** A node with more accelerators gets a bar, not a box for each. */
const mostSlots = 16;
const mostTenants = 4;
const byName = new Intl.Collator('en', { numeric: true });

/** @type {View} */
export async function nodes(url) {
  const query = pick(url, 'cluster', 'namespace', 'name', 'state', 'at', 'since', 'cursor');
  const since = startOf(query.since || '7d', query.at);
  /** @type {[List<ClusterNode>, List<NodeFailures>]} */
  const [{ items, next }, failures] = await Promise.all([
    get('nodes', { ...query, since, limit: 1000 }),
    get('nodes/failures', { ...scope(url), since, until: query.at, limit: 10 }),
  ]);
  /** @param {ClusterNode} node */
  const well = (node) => Number(node.state === 'ready' && !node.cause);
  /** @param {ClusterNode} node */
  const plain = (node) => Number(!node.accelerators);
  items.sort((a, b) => well(a) - well(b) || plain(a) - plain(b) || byName.compare(a.cluster, b.cluster) || byName.compare(a.name, b.name));
  const clusters = items.map((node) => node.cluster);
  const then = query.at && (Date.parse(query.at) ? `at ${stamp(query.at)}` : `${query.at} ago`);
  const f = filtersOf(url);
  /** @param {string} cluster @param {string} node */
  const failedOn = (cluster, node) => to('/tasks', { ...scope(url), cluster, node, state: 'failed', since, until: query.at });
  const nothing = url.search
    ? empty('No node matches.', h('a', { href: url.pathname }, 'Clear the filters'))
    : empty('There are no nodes yet.', 'They appear once a watcher that may list nodes has started.');

  return {
    title: 'Nodes',
    content: [
      h('div.heading', h('h1', 'Nodes', then && h('span.muted', ` as they were ${then}`))),
      f.form(
        f.text('name', 'Node', items.map((node) => node.name)),
        f.choice('state', 'State', [['', 'Any'], ['ready', 'Ready'], ['notready', 'Not ready'], ['cordoned', 'Cordoned'], ['deleted', 'Deleted']]),
        f.text('cluster', 'Cluster', clusters),
        f.text('namespace', 'Namespace', items.flatMap((node) => node.pods.map((pod) => pod.namespace))),
        f.choice('since', 'Failures in', periods, '7d'),
        f.moment('at', 'What ran at'),
        then && h('a.now', { href: changed(url, { at: '' }) }, 'Back to now')),
      items.length > 0 && totals(items, next !== '' || query.cursor !== ''),
      h('div.columns.sided',
        h('div.card', items.length === 0 ? nothing : table(items, (node) => `${node.cluster}/${node.uid}`, [
          ['Node', (node) => h('a.name', { href: to('/tasks', { cluster: node.cluster, node: node.name }), title: 'Tasks that have run on it' }, node.name)],
          new Set(clusters).size > 1 && ['Cluster', (node) => node.cluster, 'wide'],
          ['State', (node) => (node.state === 'ready' && node.cause ? badge('warning', causeName(node.cause.code)) : badge(node.state))],
          ['Pool', (node) => node.group, 'muted wide'],
          ['Accelerators in use', accelerators],
          [then ? 'Ran there' : 'Runs there', (node) => [node.cause && h('p.cause', node.cause.summary, ' ', h('span.muted', when(node.cause.at))), tenants(node.pods)], 'grow'],
          ['Failed pods', (node) => node.failures > 0 && h('a', { href: failedOn(node.cluster, node.name) }, number(node.failures)), 'num wide'],
        ])),
        card('Failures by node', 'failed pods', failures.items.length === 0 ? empty('No pod has failed on a node in this time.')
          : h('ul.ranking', failures.items.map((each) => h('li', { 'data-key': `${each.cluster}/${each.node}` },
            h('a.name', { href: failedOn(each.cluster, each.node) }, each.node),
            meter(each.failures / failures.items[0].failures),
            h('strong', number(each.failures)),
            h('p.muted', Object.entries(each.causes).sort((a, b) => b[1] - a[1]).map(([code, n]) => `${causeName(code)} ${n}`).join(' · '))))))),
      pager(url, next),
    ],
  };
}

/**
 * @param {ClusterNode[]} all
 * @param {boolean} partial whether there are other pages
 */
function totals(all, partial) {
  /** @param {(node: ClusterNode) => number} of */
  const sum = (of) => all.reduce((total, node) => total + of(node), 0);
  /** @param {ClusterNode} node */
  const offered = (node) => (node.accelerators ?? []).reduce((total, each) => total + each.count, 0);
  /** @param {ClusterNode} node */
  const taken = (node) => Object.values(node.inUse ?? {}).reduce((total, n) => total + n, 0);
  const free = sum((node) => (node.state === 'ready' ? Math.max(offered(node) - taken(node), 0) : 0));
  return h('div.tiles',
    tile({ label: 'Ready', figure: number(sum((node) => Number(node.state === 'ready'))), note: `of ${count(all.length, 'node')}${partial ? ' on this page' : ''}` }),
    tile({ label: 'In trouble', figure: number(sum((node) => Number(Boolean(node.cause)))), note: 'lost, under pressure or short of devices' }),
    tile({ label: 'Accelerators in use', figure: number(sum(taken)), note: `${percent(sum(taken), sum(offered))} of ${number(sum(offered))}` }),
    tile({ label: 'Accelerators free', figure: number(free), note: 'on ready nodes' }));
}

/** @param {ClusterNode} node */
function accelerators(node) {
  return node.accelerators?.map(({ resource, count: all, model }) => {
    const used = node.inUse?.[resource] ?? 0;
    const slots = all > mostSlots ? meter(used / all) : Array.from({ length: all }, (_, i) => h(i < used ? 'i.used' : 'i'));
    return h('p.slots', { title: resource }, h('span.boxes', slots), `${number(used)} of ${all}`, h('span.muted.wide', model));
  });
}

/**
 * The tasks that the pods belong to.
 * @param {Tenant[]} pods
 */
function tenants(pods) {
  const byTask = Map.groupBy(pods, (pod) => pod.task?.id ?? pod.uid);
  const links = [...byTask.values()].map(([{ task, name, namespace }, ...others]) => h('span.tenant',
    task ? h('a', { href: toTask(task.id), title: `${task.kind} in ${namespace}` }, task.name) : name,
    others.length > 0 && h('span.muted', ` ×${others.length + 1}`)));
  const rest = links.splice(mostTenants);
  return [joined(links, ', '), rest.length > 0 && h('details', h('summary', `${rest.length} more`), joined(rest, ', '))];
}
