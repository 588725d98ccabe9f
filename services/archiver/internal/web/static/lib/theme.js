// Light or dark: the system's choice, until the reader makes another.

const key = 'taskwire.theme';
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

/** @param {HTMLElement} button */
export function offerTheme(button) {
  const system = () => (systemIsDark.matches ? 'dark' : 'light');
  const other = () => ((localStorage.getItem(key) ?? system()) === 'dark' ? 'light' : 'dark');
  const apply = () => {
    document.documentElement.style.colorScheme = localStorage.getItem(key) ?? '';
    button.textContent = other() === 'dark' ? 'Dark' : 'Light';
    button.ariaLabel = `${button.textContent} theme`;
  };
  button.addEventListener('click', () => {
    if (other() === system()) localStorage.removeItem(key);
    else localStorage.setItem(key, other());
    apply();
  });
  systemIsDark.addEventListener('change', apply);
  apply();
}
