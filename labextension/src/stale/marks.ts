/** The marks beside cells that are out of date. They belong to the cells' widgets, so none is saved in the notebook. */
import { CodeCell } from '@jupyterlab/cells';
import type { Notebook } from '@jupyterlab/notebook';
import { UUID } from '@lumino/coreutils';
import { element } from '../helpers';
import type { Mark } from './protocol';
import { button, words } from './text';

const HOVER_MS = 150; // A pointer on its way to the editor opens no card, and one on its way to the card closes none.
const MARGIN = 8;
const TITLES = { stale: 'Out of date', waiting: 'May be out of date', undefined: 'Would fail in a fresh kernel' };

export interface MarkActions {
  run(cellId: string): void;
  history(name: string): void;
  goTo(position: number): void;
}

export class Marks {
  private wanted = new Map<string, Mark>();
  private readonly shown = new Map<CodeCell, MarkView>();
  private readonly awaited = new WeakSet<CodeCell>();

  constructor(
    private readonly notebook: Notebook,
    private readonly actions: MarkActions
  ) {}

  /** How many are on cells that running can mend. */
  get count(): number {
    return this.markedCells().filter(([, mark]) => mark.kind !== 'undefined').length;
  }

  set(marks: Mark[]): void {
    this.wanted = new Map(marks.map(mark => [mark.id, mark]));
    this.draw();
  }

  /** A cell that has begun to run has no mark, until the next `set` says otherwise. */
  forget(cellId: string): void {
    if (this.wanted.delete(cellId)) {
      this.draw();
    }
  }

  draw(): void {
    const marked = new Map(this.markedCells());
    for (const [cell, view] of this.shown) {
      if (!marked.has(cell)) {
        view.remove();
        this.shown.delete(cell);
      }
    }
    for (const [cell, mark] of marked) {
      if (!cell.isPlaceholder()) {
        const view = this.shown.get(cell) ?? new MarkView(cell, this.actions);
        this.shown.set(cell, view);
        view.show(mark);
      } else if (!this.awaited.has(cell)) {
        // In a windowed notebook, a cell is a placeholder until it first comes into view.
        this.awaited.add(cell);
        void cell.ready.then(() => this.draw());
      }
    }
  }

  private markedCells(): [CodeCell, Mark][] {
    const cells = this.notebook.isDisposed ? [] : this.notebook.widgets;
    return cells.flatMap(cell => {
      const mark = this.wanted.get(cell.model.id);
      return mark && cell instanceof CodeCell && cell.model.executionState !== 'running' ? [[cell, mark]] : [];
    });
  }
}

/** A notebook shows no cell's number, only its count of runs, so "cell 4" leads there. */
function withCellLinks(cause: string, goTo: (position: number) => void): HTMLElement {
  const item = element('li');
  cause.split(/\b(cell \d+)\b/).forEach((part, at) => {
    const position = Number(part.slice('cell '.length));
    item.append(at % 2 ? button(part, () => goTo(position)) : words('span', part));
  });
  return item;
}

/** A bar by the prompt, and its card. That is a popover, so the cell does not clip it, and Tab goes on into it. */
class MarkView {
  private readonly node = element('div', { className: 'wes-mark' });
  private readonly bar = button('', () => this.open());
  private readonly card = element('div', { className: 'wes-mark-card', popover: 'auto' });
  private readonly causesId = `wes-${UUID.uuid4()}`;
  private drawn = '';
  private timer = 0;

  constructor(
    private readonly cell: CodeCell,
    private readonly actions: MarkActions
  ) {
    const { node, bar, card } = this;
    bar.className = 'wes-mark-bar';
    bar.setAttribute('aria-describedby', this.causesId);
    node.append(bar, card);
    node.onpointerenter = () => this.soon(() => this.open());
    node.onpointerleave = () => this.soon(() => card.hidePopover());
    bar.onfocus = () => this.open();
    node.addEventListener('focusout', ({ relatedTarget }) => {
      if (!node.contains(relatedTarget as Node | null) && !node.matches(':hover')) {
        card.hidePopover();
      }
    });
    node.onkeydown = ({ key }) => {
      if (key === 'Escape') {
        this.close();
      }
    };
    // Or the notebook would take the focus, and begin to drag the cell.
    node.onmousedown = event => event.stopPropagation();
    cell.node.querySelector('.jp-Cell-inputWrapper')?.append(node);
  }

  show(mark: Mark): void {
    if (this.drawn === JSON.stringify(mark)) {
      return;
    }
    this.drawn = JSON.stringify(mark);
    const act = (label: string, action: () => void) =>
      button(label, () => {
        this.close();
        action();
      });
    const causes = element('ul', { id: this.causesId });
    causes.append(...mark.causes.map(cause => withCellLinks(cause, position => this.goTo(position))));
    const links = element('div', { className: 'wes-stale-links' });
    if (mark.kind !== 'undefined') {
      links.append(act('Run what this needs', () => this.actions.run(mark.id)));
    }
    links.append(...mark.names.map(name => act(`History of \`${name}\``, () => this.actions.history(name))));
    this.card.replaceChildren(element('b', { textContent: TITLES[mark.kind] }), causes, links);
    this.bar.ariaLabel = TITLES[mark.kind];
    this.node.dataset.kind = mark.kind;
  }

  remove(): void {
    this.close();
    this.node.remove();
  }

  private goTo(position: number): void {
    this.close();
    this.actions.goTo(position);
  }

  private open(): void {
    const { card, bar } = this;
    if (!card.isConnected) {
      return;
    }
    card.showPopover();
    // Above the cell, where it hides none of the code that it speaks of.
    const { top, bottom, left } = bar.getBoundingClientRect();
    const edge = this.cell.parent?.node.getBoundingClientRect().top ?? 0;
    const lowest = window.innerHeight - card.offsetHeight - MARGIN;
    const above = top - card.offsetHeight - 2;
    card.style.top = `${above >= edge ? above : Math.min(bottom + 2, lowest)}px`;
    card.style.left = `${Math.max(0, Math.min(left, window.innerWidth - card.offsetWidth - MARGIN))}px`;
  }

  private close(): void {
    clearTimeout(this.timer);
    if (this.node.contains(document.activeElement)) {
      this.cell.node.focus({ preventScroll: true });
    }
    this.card.hidePopover();
  }

  private soon(act: () => void): void {
    clearTimeout(this.timer);
    this.timer = window.setTimeout(act, HOVER_MS);
  }
}
