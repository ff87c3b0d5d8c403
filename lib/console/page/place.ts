// What keeps a person's place while the page changes under them.

/** The second click would start a run again, or land on whatever has taken the button's place. */
export function ignoreDoubleClicks(): void {
  const ignore = (event: MouseEvent): void => {
    if (event.detail < 2 || !(event.target as Element).closest('button')) return;
    event.preventDefault();
    event.stopPropagation();
  };
  addEventListener('click', ignore, { capture: true });
}

/** A change removes the row whose button has the focus. It then goes to the nearest thing around that is left. */
export function catchFocus(): void {
  let around: Element[] = [];
  addEventListener('focusin', (event) => {
    around = event.composedPath().filter((each) => each instanceof Element);
  });
  new MutationObserver(() => {
    if (document.activeElement !== document.body || around[0]?.isConnected !== false) return;
    const heir = around.find((each) => each.isConnected && each.matches('dialog, .panel, main')) as HTMLElement;
    if (!heir) return;
    heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
