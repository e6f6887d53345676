/** Small helpers. The chat's own bundle uses them too, so nothing of JupyterLab is imported here. */

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> = {}
): HTMLElementTagNameMap[Tag] {
  return Object.assign(document.createElement(tag), properties);
}

export function hasModifier(event: KeyboardEvent): boolean {
  return event.shiftKey || event.ctrlKey || event.metaKey || event.altKey;
}

/**
 * Lets a double click, or a key that is held down, press a button once.
 *
 * The second press would confirm what the first has asked, or land on the next proposal or row in the same place.
 */
export function ignoreRepeats(root: HTMLElement, buttons: string, signal?: AbortSignal): void {
  const ignoreIf = (event: Event, isRepeat: boolean) => {
    if (isRepeat && (event.target as Element).closest(buttons)) {
      event.preventDefault();
      event.stopPropagation();
    }
  };
  const options = { capture: true, signal };
  root.addEventListener('click', event => ignoreIf(event, event.detail > 1), options);
  root.addEventListener('keydown', event => ignoreIf(event, event.repeat && event.key === 'Enter'), options);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function sleep(milliseconds: number): Promise<void> {
  return new Promise(resolve => setTimeout(resolve, milliseconds));
}

/** Drops all but the `count` entries that were added last. */
export function keepNewest<Key>(map: Map<Key, unknown>, count: number): void {
  for (const key of [...map.keys()].slice(0, -count)) {
    map.delete(key);
  }
}

/** What an answer to a proposal says of the parts that the user has cleared, with their reason. */
export function droppedParts(control: HTMLElement): { dropped?: string; comment?: string } {
  const work = control.closest('.wes-work');
  const cleared = [...(work?.querySelectorAll<HTMLElement>('input[data-part]:not(:checked)') ?? [])];
  const comment = work?.querySelector<HTMLInputElement>('input[name="comment"]')?.value;
  return cleared.length ? { dropped: cleared.map(box => box.dataset.part).join(' '), comment } : {};
}
