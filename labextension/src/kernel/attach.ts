/** Loads jupyter_wes in a Python kernel, and finds a way for our messages to get past a running cell. */
import { KernelMessage, type Kernel } from '@jupyterlab/services';
import { PROTOCOL_VERSION, QUIET } from './protocol';

const KERNELS_REMEMBERED = 50;

/** Imports the package from the environment, never from the notebook's folder. */
const ATTACH = `
import os, sys
saved = sys.path[:]
sys.path[:] = [p for i, p in enumerate(saved) if os.path.isabs(p) and (i or p != os.getcwd())]
try:
    from jupyter_wes.kernel.link import attach
finally:
    sys.path[:] = saved
result = attach(path)`;

/** What is wrong with the kernel's jupyter_wes, so that the helper kernel must stand in. */
export type PackageProblem = 'missing' | 'mismatched' | 'broken';

/** The way past a running cell: a subshell, the control channel for what is urgent, or none. */
type Transport = 'subshell' | 'control' | 'queue';

export type Support = Transport | PackageProblem;

interface Attachment {
  support: Support;
  subshell?: string;
  /** The error of a package that is there but does not load. */
  loadError?: string;
}

/** The value of a user expression, or its error. */
interface Evaluated {
  data?: Record<string, string>;
  ename?: string;
  evalue?: string;
}

/** One value for each recent kernel, in local storage. A reloaded page cannot ask a kernel that is running a cell. */
class KernelStore<Value extends string> {
  constructor(private readonly storageKey: string) {}

  get(kernel: Kernel.IKernelConnection): Value | null {
    return this.entries().find(([id]) => id === kernel.id)?.[1] ?? null;
  }

  set(kernel: Kernel.IKernelConnection, value: Value): void {
    const others = this.entries().filter(([id]) => id !== kernel.id);
    const newest = [[kernel.id, value], ...others].slice(0, KERNELS_REMEMBERED);
    localStorage.setItem(this.storageKey, JSON.stringify(newest));
  }

  private entries(): [string, Value][] {
    try {
      return JSON.parse(localStorage.getItem(this.storageKey) ?? '[]') as [string, Value][];
    } catch {
      return [];
    }
  }
}

export const lastSupport = new KernelStore<Support>('jupyter-wes:kernels');

// Reloads and other tabs reuse our subshell, instead of leaking one each.
const subshells = new KernelStore<string>('jupyter-wes:subshells');

export function isPackageProblem(state: string | null): state is PackageProblem {
  return state === 'missing' || state === 'mismatched' || state === 'broken';
}

export function hadSubshell(kernel: Kernel.IKernelConnection): boolean {
  return subshells.get(kernel) !== null;
}

/** If our subshell is still there, the package is loaded, and nothing has to wait for a running cell. */
export async function attach(
  kernel: Kernel.IKernelConnection,
  notebookPath: () => string,
  mayHaveSubshell: boolean
): Promise<Attachment> {
  const existing = mayHaveSubshell ? await findSubshell(kernel) : undefined;
  if (existing) {
    return { support: 'subshell', subshell: existing };
  }
  const loaded = await loadPackage(kernel, notebookPath());
  return loaded.support === 'subshell' ? { ...loaded, subshell: await createSubshell(kernel) } : loaded;
}

/** Silent, so execution counts and history are untouched. */
async function loadPackage(kernel: Kernel.IKernelConnection, notebookPath: string): Promise<Attachment> {
  const names = `{'path': __import__('urllib.parse').parse.unquote("${encodeURIComponent(notebookPath)}")}`;
  const wes = `(lambda n: __import__('builtins').exec(${JSON.stringify(ATTACH)}, n) or n['result'])(${names})`;
  const request = { code: '', silent: true, store_history: false, stop_on_error: false, user_expressions: { wes } };
  const { content } = await kernel.requestExecute(request).done;
  if (content.status.startsWith('abort')) {
    throw new Error('An error in an earlier cell cancelled the queue.');
  }
  const evaluated = content.status === 'ok' ? (content.user_expressions?.wes as Evaluated | undefined) : undefined;
  const { data, ename, evalue = '' } = evaluated ?? {};
  const isNotInstalled = ename === 'ModuleNotFoundError' && evalue.includes("'jupyter_wes'");
  if (ename && !isNotInstalled) {
    return { support: 'broken', loadError: `${ename}: ${evalue}` };
  }
  const [version, hasSubshells, usesControl] = data?.['text/plain']?.match(/\d+/g)?.map(Number) ?? [];
  if (version !== PROTOCOL_VERSION) {
    return { support: version ? 'mismatched' : 'missing' };
  }
  if (hasSubshells) {
    return { support: 'subshell' };
  }
  return { support: usesControl ? 'control' : 'queue' };
}

/** The remembered subshell, unless the kernel has restarted since. */
async function findSubshell(kernel: Kernel.IKernelConnection): Promise<string | undefined> {
  const alive = await requestOnControl<{ subshell_id?: string[] }>(kernel, 'list_subshell_request');
  return alive.subshell_id?.find(id => id === subshells.get(kernel));
}

async function createSubshell(kernel: Kernel.IKernelConnection): Promise<string> {
  const { subshell_id } = await requestOnControl<{ subshell_id: string }>(kernel, 'create_subshell_request');
  subshells.set(kernel, subshell_id);
  return subshell_id;
}

/** Sent by hand: JupyterLab's own methods need the kernel's info, which waits for a running cell. */
function requestOnControl<Reply>(
  kernel: Kernel.IKernelConnection,
  msgType: 'create_subshell_request' | 'list_subshell_request'
): Promise<Reply> {
  const options = { msgType, channel: 'control', session: kernel.clientId, content: {}, metadata: QUIET };
  const message = KernelMessage.createMessage(
    options as KernelMessage.IOptions<KernelMessage.ICreateSubshellRequestMsg>
  );
  return new Promise((resolve, reject) => {
    const future = kernel.sendControlMessage(message, true);
    future.done.catch(reject);
    future.onReply = reply => {
      resolve(reply.content as Reply);
      setTimeout(() => future.dispose());
    };
  });
}
