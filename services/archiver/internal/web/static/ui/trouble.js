// What the page says when the API does not answer with records.

/** @import {Part} from '../lib/dom.js' */
import { ApiError, setToken } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { changed } from '../lib/links.js';
import { capital } from '../lib/words.js';
import { icon } from './marks.js';

/**
 * @param {unknown} error
 * @param {URL} url
 */
export function trouble(error, url) {
  const [title, ...rest] = explain(error, url);
  return h('div.trouble', icon('warning'), h('p', h('strong', title), ' ', rest));
}

/**
 * @param {unknown} error
 * @param {URL} url
 * @returns {Part[]}
 */
function explain(error, url) {
  if (!(error instanceof ApiError)) return ['This view could not be drawn.', String(error)];
  const { status, parameter, example } = error;
  const said = error.message && `${capital(error.message)}. `;
  if (status === 503 && said) return ['The database is not answering.', 'The archiver cannot reach Postgres. This page will go on by itself when it is back.'];
  if (!said) return ['The archiver is not answering.', status > 0 && `Something else answered, with status ${status}. `, 'This page keeps trying.'];
  if (status === 404) return ['There is no such task.', 'It may be past its retention, or outside what your token may read. ', h('a', { href: '/tasks' }, 'See all tasks')];
  if (status === 429) return ['The archiver is busy.', 'This page keeps trying.'];
  if (status === 403) return ['You may not read this.', said, url.search && h('a', { href: url.pathname }, 'Clear the filters')];
  if (parameter) return ['A filter is not valid.', said, example && `Example: ${example}. `, h('a', { href: changed(url, { [parameter]: '' }) }, 'Remove it')];
  return [`The archiver answered with status ${status}.`, said];
}

/**
 * The field has no name, so that no way of submitting can put the token in an address.
 * @param {boolean} refused
 */
export function tokenForm(refused) {
  return h('form.card.token',
    h('h1', 'This archive needs a token'),
    h('p.muted', 'Ask whoever runs Taskwire for one. It is sent only to this archiver.'),
    refused && h('p.refused', { role: 'alert' }, icon('warning'), 'That token was not accepted.'),
    h('label.field', h('span', 'Token'), h('input', { id: 'token', type: 'password', required: true, autocomplete: 'off', pattern: '\\s*[!-~]+\\s*', title: 'Letters, digits and punctuation' })),
    h('label.check', h('input', { id: 'lasting', type: 'checkbox' }), 'Remember it in this browser, not only in this tab'),
    h('button.primary', 'Open the archive'));
}

/**
 * @param {HTMLElement} root
 * @param {() => void} given
 */
export function followTokenForm(root, given) {
  root.addEventListener('submit', (event) => {
    if (!(event.target instanceof HTMLFormElement && event.target.matches('.token'))) return;
    event.preventDefault();
    const [secret, lasting] = event.target.querySelectorAll('input');
    setToken(secret.value.trim(), lasting.checked);
    given();
  });
}
