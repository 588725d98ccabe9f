// The form that asks for an API token. It takes the view's place when the archiver answers 401.

import { h } from '../lib/dom.js';
import { saveToken } from '../lib/token.js';
import { icon } from './badges.js';

/**
 * @param {{wasRefused: boolean}} options `wasRefused` says that a token was sent, and the archiver did not accept it
 * @returns {Element}
 */
export function tokenForm({ wasRefused }) {
  // The input has no name, so that no way of submitting the form can put the token in a URL.
  const tokenInput = h('input', {
    id: 'token',
    type: 'password',
    required: true,
    autocomplete: 'off',
    pattern: '\\s*[!-~]+\\s*', // Printable ASCII, which fits in a header. Spaces around it are trimmed.
    title: 'Letters, digits and punctuation',
  });
  const rememberCheckbox = h('input', { id: 'lasting', type: 'checkbox' });

  return h('form.card.token',
    h('h1', 'This archive needs a token'),
    h('p.muted', 'Ask whoever runs Taskwire for one. It is sent only to this archiver.'),
    wasRefused && h('p.refused', { role: 'alert' }, icon('warning'), 'That token was not accepted.'),
    h('label.field', h('span', 'Token'), tokenInput),
    h('label.check', rememberCheckbox, 'Remember it in this browser, not only in this tab'),
    h('button.primary', 'Open the archive'),
  );
}

/**
 * Saves the token whenever a token form inside `root` is submitted.
 * @param {HTMLElement} root
 * @param {() => void} onSaved
 * @returns {void}
 */
export function listenToTokenForm(root, onSaved) {
  root.addEventListener('submit', (event) => {
    const form = event.target;
    const isTokenForm = form instanceof HTMLFormElement && form.matches('.token');
    if (!isTokenForm) return;
    event.preventDefault();

    const [tokenInput, rememberCheckbox] = form.querySelectorAll('input');
    saveToken(tokenInput.value.trim(), { remember: rememberCheckbox.checked });
    onSaved();
  });
}
