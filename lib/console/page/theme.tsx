import { Moon, Sun } from 'lucide-preact';
import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Button } from './components/basics.js';

const THEME_KEY = 'outbox-theme';

function isDark(): boolean {
  const chosen = localStorage.getItem(THEME_KEY);
  return chosen ? chosen === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
}

/** Until one is chosen, the system's. */
export function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(THEME_KEY) ?? '';
}

export function ThemeButton(): JSX.Element {
  const [dark, setDark] = useState(isDark);
  const toggle = (): void => {
    localStorage.setItem(THEME_KEY, isDark() ? 'light' : 'dark');
    applyTheme();
    setDark(isDark());
  };
  const label = dark ? 'Use the light theme' : 'Use the dark theme';
  return <Button look="quiet" icon={dark ? Sun : Moon} aria-label={label} title={label} onClick={toggle} />;
}
