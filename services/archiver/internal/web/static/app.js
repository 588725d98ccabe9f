// Shows the view that the address names, and keeps it live.

/** @import {View} from './lib/types.js' */
import { ApiError, get, setToken, token } from './lib/api.js';
import { byId, h } from './lib/dom.js';
import { scope, to } from './lib/links.js';
import { patch } from './lib/patch.js';
import { offerTheme } from './lib/theme.js';
import { followFilters, resetFilters } from './ui/filters.js';
import { followTokenForm, tokenForm, trouble } from './ui/trouble.js';
import { alerts } from './views/alerts.js';
import { events } from './views/events.js';
import { nodes } from './views/nodes.js';
import { overview } from './views/overview.js';
import { task } from './views/task.js';
import { tasks } from './views/tasks.js';
import { usage } from './views/usage.js';

/** @type {[path: string, name: string, view: View][]} */
const views = [
  ['/', 'Overview', overview],
  ['/tasks', 'Tasks', tasks],
  ['/nodes', 'Nodes', nodes],
  ['/usage', 'Usage', usage],
  ['/alerts', 'Alerts', alerts],
  ['/events', 'Events', events],
];

const pollEvery = 2000;
/** Ages, open bars and a feed's freshness change with no new record. */
const redrawEvery = 15_000;

const main = byId('view');
/** Counts the loads begun, so that a slow one cannot draw over a later one. */
let turn = 0;
let timer = 0;
/** What is on screen. */
let shown = { path: '', revision: '', at: 0 };

/**
 * Loads the present address, and then goes on polling.
 * @param {boolean} always even if the archive has not changed
 * @returns {Promise<boolean>} false if a later load, or the token form, took its place
 */
async function load(always) {
  clearTimeout(timer);
  const mine = ++turn;
  const url = new URL(location.href);
  const began = performance.now();
  try {
    /** @type {{revision: string}} */
    const { revision } = await get('changes');
    if (always || revision !== shown.revision || began - shown.at > redrawEvery) {
      const view = views.find(([path]) => path === url.pathname)?.[2] ?? task;
      const { title, content } = await view(url);
      if (mine !== turn) return false;
      if (shown.path !== url.pathname) main.replaceChildren();
      patch(main, content);
      document.title = `${title} · Taskwire`;
      shown = { path: url.pathname, revision, at: began };
    }
    if (mine !== turn) return false;
    report(url, undefined);
  } catch (error) {
    if (mine !== turn) return false;
    report(url, error);
    if (error instanceof ApiError && error.status === 401) return false; // Only a token will help.
  }
  // A view that is slow to load is loaded less often.
  timer = setTimeout(poll, Math.min(Math.max(pollEvery, 5 * (performance.now() - began)), redrawEvery));
  return true;
}

function poll() {
  if (!document.hidden) load(false);
}

/**
 * Says whether the view is live. One that could not be refreshed stays, dimmed.
 * @param {URL} url
 * @param {unknown} error
 */
function report(url, error) {
  const locked = error instanceof ApiError && error.status === 401;
  if (error && !(error instanceof ApiError)) console.error(error);
  if (error) shown.revision = '';
  if (locked && shown.path !== 'token') {
    shown.path = 'token';
    main.replaceChildren(tokenForm(Boolean(token())));
    main.querySelector('input')?.focus();
    setToken('');
  } else if (error && !locked && shown.path !== url.pathname) {
    shown.path = '';
    main.replaceChildren();
  }
  main.ariaBusy = 'false';
  main.classList.toggle('stale', Boolean(error) && !locked);
  patch(byId('trouble'), Boolean(error) && !locked && trouble(error, url));
  patch(byId('live'), h(error ? 'span.off' : 'span.on', error ? 'Not live' : 'Live'));
  byId('forget').hidden = !token();
}

/**
 * @typedef {object} Arrival
 * @property {string} [filter] the control that asked for it, which may still be in use
 * @property {number} [scroll]
 */

/**
 * Shows a new address.
 * @param {Arrival} how
 */
async function arrive({ filter, scroll }) {
  const url = new URL(location.href);
  const elsewhere = shown.path !== url.pathname;
  const first = turn === 0;
  const section = `/${url.pathname.split('/')[1]}`;
  patch(byId('nav'), views.map(([path, name]) => h('a', { href: to(path, scope(url)), 'aria-current': path === section && 'page' }, name)));
  main.ariaBusy = 'true';
  if (!(await load(true))) return;
  if (!filter) resetFilters(main);
  if (elsewhere && !first) main.focus({ preventScroll: true });
  if (scroll !== undefined || elsewhere) scrollTo(0, scroll ?? 0);
}

/**
 * @param {string} address
 * @param {Arrival} [how]
 */
function go(address, how = {}) {
  // Changes to one filter, such as the letters of a search, make one step back.
  if (address === location.pathname + location.search || (how.filter && how.filter === history.state?.filter)) {
    history.replaceState(history.state, '', address);
  } else {
    history.replaceState({ scroll: scrollY }, '');
    history.pushState({ filter: how.filter }, '', address);
  }
  arrive(how);
}

document.addEventListener('click', (event) => {
  const link = event.target instanceof Element && event.target.closest('a');
  if (!link || link.hash || link.pathname.startsWith('/api/') || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(link.pathname + link.search, { scroll: link.rel === 'next' ? 0 : undefined });
});
addEventListener('popstate', () => arrive({ scroll: history.state?.scroll }));
document.addEventListener('visibilitychange', poll);
byId('forget').addEventListener('click', () => {
  setToken('');
  arrive({});
});
followFilters(main, go);
followTokenForm(main, () => {
  shown.path = '';
  arrive({});
});
offerTheme(byId('theme'));
byId('zone').textContent = `Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`;
arrive({});
