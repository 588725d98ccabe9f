// The page's entry point. It maps each path to a view, and handles links and the browser's history, so that moving
// between views never reloads the page.
//
// Where things are:
//   live.js  loads the current view, and refreshes it when the archive changes.
//   views/   has one file for each view. A view is a function from a URL to a title and some elements.
//   ui/      has the components that views are built from.
//   lib/     has the API client, the DOM helpers and the formatting. Read lib/dom.js first.
//
// A view keeps no state of its own. Its filters, page and selection are all in the URL.

/** @import {View} from './lib/types.js' */
import { currentUrl, pushUrl, removeBasePath, replaceUrl } from './lib/base-path.js';
import { byId, h } from './lib/dom.js';
import { buildUrl, readScope } from './lib/links.js';
import { patch } from './lib/patch.js';
import { setUpThemeButton } from './lib/theme.js';
import { forgetToken, whenForgottenElsewhere } from './lib/token.js';
import { LiveView } from './live.js';
import { listenToDownloads } from './ui/download.js';
import { listenToFilters, resetFilters, resetOtherControls } from './ui/filter-events.js';
import { revealDetails } from './ui/reveal.js';
import { listenToTokenForm } from './ui/token-form.js';
import { alertsView } from './views/alerts.js';
import { eventsView } from './views/events.js';
import { nodeView } from './views/node.js';
import { nodesView } from './views/nodes.js';
import { overviewView } from './views/overview.js';
import { taskView } from './views/task.js';
import { tasksView } from './views/tasks.js';
import { usageView } from './views/usage.js';

/**
 * The views in the navigation bar, in order. The archiver serves the page only at the paths that web.go lists, so a
 * new path must be added there too.
 * @type {{path: string, name: string, view: View}[]}
 */
const routes = [
  { path: '/', name: 'Overview', view: overviewView },
  { path: '/tasks', name: 'Tasks', view: tasksView },
  { path: '/nodes', name: 'Nodes', view: nodesView },
  { path: '/usage', name: 'Usage', view: usageView },
  { path: '/alerts', name: 'Alerts', view: alertsView },
  { path: '/events', name: 'Events', view: eventsView },
];

const main = byId('view');
const liveView = new LiveView(main, renderView);

/**
 * Runs the view for a URL. The only paths that are not in `routes` are /nodes/NAME and /tasks/ID.
 * @type {View}
 */
function renderView(url) {
  const route = routes.find(({ path }) => path === url.pathname);
  if (route) return route.view(url);
  return url.pathname.startsWith('/nodes/') ? nodeView(url) : taskView(url);
}

/**
 * Draws the navigation bar. Its links keep the chosen cluster and namespace.
 * @param {URL} url
 * @returns {void}
 */
function drawNavigationBar(url) {
  const currentSection = `/${url.pathname.split('/')[1]}`; // "/tasks" for "/tasks/ID".
  const links = routes.map(({ path, name }) => {
    const href = buildUrl(path, readScope(url));
    return h('a', { href, 'aria-current': path === currentSection && 'page' }, name);
  });
  patch(byId('nav'), links);
}

/**
 * @typedef {object} NavigationOptions
 * @property {string} [filter] the name of the filter whose change caused the navigation
 * @property {number} [scroll] the position to scroll to; by default the top of a new view, and no change within a view
 * @property {URL} [from] the URL that was shown before a link was followed
 * @property {boolean} [isPageLoad] whether the browser has just opened the page
 */

/**
 * Shows the view for the URL in the address bar, then sets the focus and the scroll position.
 * @param {NavigationOptions} [options]
 * @returns {Promise<void>}
 */
async function showCurrentUrl({ filter, scroll, from, isPageLoad } = {}) {
  const url = currentUrl();
  const isNewView = !liveView.isShowing(url);
  drawNavigationBar(url);

  main.ariaBusy = 'true';
  const finished = await liveView.load({ force: true });
  if (!finished) return;

  // After a change to a filter the user may still be typing, so only that filter's other controls are reset.
  if (filter) resetOtherControls(main, filter);
  else resetFilters(main);
  if (isNewView && !isPageLoad) main.focus({ preventScroll: true });
  if (isNewView || scroll !== undefined) scrollTo(0, scroll ?? 0);
  if (!filter && scroll === undefined) revealDetails(main, url, isNewView ? undefined : from);
}

/**
 * Puts a URL in the address bar and shows its view.
 * @param {string} href a path and a query
 * @param {NavigationOptions} options
 * @returns {void}
 */
function navigate(href, options) {
  const { pathname, search, hash } = currentUrl();
  const isSameUrl = href === pathname + search;
  // Successive changes to one filter, such as the letters of a search, share one entry in the history.
  const isSameFilter = Boolean(options.filter) && options.filter === history.state?.filter;

  if (isSameUrl || isSameFilter) {
    replaceUrl(href, history.state);
  } else {
    replaceUrl(pathname + search + hash, { scroll: scrollY }); // The Back button returns to this position.
    pushUrl(href, { filter: options.filter });
  }
  showCurrentUrl(options);
}

/**
 * Follows a link to a view. The browser still handles links to a fragment or to the API, links with a target, and
 * clicks with a modifier key, which open a new tab or window.
 * @param {MouseEvent} event
 * @returns {void}
 */
function onClick(event) {
  const link = event.target instanceof Element && event.target.closest('a');
  if (!link) return;

  const url = removeBasePath(link.href);
  const leadsToView = !url.hash && !link.target && !url.pathname.startsWith('/api/');
  const hasModifierKey = event.ctrlKey || event.metaKey || event.shiftKey || event.altKey;
  if (!leadsToView || hasModifierKey) return;

  event.preventDefault();
  const isNextPage = link.rel === 'next';
  navigate(url.pathname + url.search, { scroll: isNextPage ? 0 : undefined, from: currentUrl() });
}

/**
 * Takes the records off the screen at once, without waiting for an archiver that may be away.
 * @returns {void}
 */
function onForgetToken() {
  forgetToken();
  liveView.clear();
  showCurrentUrl();
}

/** @returns {void} */
function dropTrailingSlash() {
  const { pathname, search, hash } = currentUrl();
  replaceUrl(pathname.replace(/(?<=.)\/$/, '') + search + hash, history.state);
}

/** @returns {void} */
function onTokenSaved() {
  liveView.invalidate();
  showCurrentUrl();
}

document.addEventListener('click', onClick);
document.addEventListener('visibilitychange', () => liveView.poll());
addEventListener('popstate', () => showCurrentUrl({ scroll: history.state?.scroll }));
whenForgottenElsewhere(onForgetToken);
byId('forget').addEventListener('click', onForgetToken);
listenToDownloads(main);
listenToFilters(main, navigate);
listenToTokenForm(main, onTokenSaved);
setUpThemeButton(byId('theme'));
byId('zone').textContent = `Times are in ${Intl.DateTimeFormat().resolvedOptions().timeZone}.`;

dropTrailingSlash();
showCurrentUrl({ isPageLoad: true });
