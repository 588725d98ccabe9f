// The list of tasks, with its search and filters.

/** @import {List, Task, View} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h, joined } from '../lib/dom.js';
import { count, number } from '../lib/format.js';
import { pick, startOf } from '../lib/links.js';
import { causes, ended } from '../lib/words.js';
import { filtersOf, periods } from '../ui/filters.js';
import { duration, taskLink } from '../ui/lists.js';
import { badge } from '../ui/marks.js';
import { empty, pager, table, when } from '../ui/parts.js';

/** @type {[string, string][]} */
const states = [
  ['', 'Any'], ['running', 'Running'], ['pending,suspended', 'Waiting'], ['failed', 'Failed'],
  ['succeeded', 'Succeeded'], ['stopped', 'Stopped'], ['unknown', 'Unknown'],
];

/** @type {View} */
export async function tasks(url) {
  const query = pick(url, 'q', 'cluster', 'namespace', 'user', 'kind', 'state', 'cause', 'node', 'selector', 'since', 'until', 'cursor');
  /** @type {List<Task>} */
  const { items, next } = await get('tasks', { ...query, since: startOf(query.since, query.until), limit: 50 });
  const f = filtersOf(url);
  const clusters = items.map((task) => task.cluster);
  const nothing = url.search
    ? empty('No task matches.', h('a', { href: url.pathname }, 'Clear the filters'))
    : empty('There are no tasks yet.', 'A Job, a Deployment or any other workload appears here as soon as a watcher sees it.');

  return {
    title: 'Tasks',
    content: [
      h('div.heading', h('h1', 'Tasks')),
      f.form(
        f.search('Search', 'Name, user, id or cause'),
        f.choice('since', 'Active in', [['', 'Any time'], ...periods]),
        f.moment('until', 'Until'),
        f.choice('state', 'State', states),
        f.choice('cause', 'Cause', [['', 'Any'], ...causes]),
        f.text('cluster', 'Cluster', clusters),
        f.text('namespace', 'Namespace', items.map((task) => task.namespace)),
        f.text('user', 'User', items.map((task) => task.user)),
        f.text('kind', 'Kind', items.map((task) => task.kind)),
        f.text('node', 'Node'),
        query.selector && f.text('selector', 'Labels')),
      h('div.card', items.length === 0 ? nothing : table(items, (task) => task.id, [
        ['State', (task) => badge(task.state)],
        ['Task', (task) => [taskLink(task), h('p.muted', joined([task.kind, task.namespace], ' · ')), h('p.narrow', task.cause?.summary)], 'subject'],
        ['Cause', (task) => task.cause?.summary, 'grow wide'],
        new Set(clusters).size > 1 && ['Cluster', (task) => task.cluster, 'wide'],
        ['User', (task) => task.user, 'wide'],
        ['Pods', pods, 'num wide'],
        ['Duration', duration, 'num wide'],
        ['Created', (task) => when(task.createdAt), 'num muted'],
      ])),
      pager(url, next),
    ],
  };
}

/** @param {Task} task */
function pods(task) {
  const running = task.podCounts?.running ?? 0;
  return [
    ended(task.state) || running === task.pods ? number(task.pods) : `${number(running)} of ${number(task.pods)}`,
    task.restarts > 0 && h('p.muted', count(task.restarts, 'restart')),
  ];
}
