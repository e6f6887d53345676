/** One fact about each recent kernel. A reloaded page cannot ask a kernel that is running a cell. */
const KERNELS_REMEMBERED = 50;

export class KernelMemory<T extends string = string> {
  constructor(private readonly storageKey: string) {}

  get(kernel: { id: string }): T | null {
    return this.all().find(([id]) => id === kernel.id)?.[1] ?? null;
  }

  set(kernel: { id: string }, fact: T): void {
    const others = this.all().filter(([id]) => id !== kernel.id);
    localStorage.setItem(this.storageKey, JSON.stringify([[kernel.id, fact], ...others].slice(0, KERNELS_REMEMBERED)));
  }

  private all(): [string, T][] {
    try {
      return JSON.parse(localStorage.getItem(this.storageKey) ?? '[]') as [string, T][];
    } catch {
      return [];
    }
  }
}
