/** Loads jupyter_wes in a Python kernel, and finds out what that kernel can do. */
import type { Kernel } from '@jupyterlab/services';

const PROTOCOL = 2;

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

/** Why the helper kernel must stand in. */
const LACKS = ['missing', 'mismatched', 'broken'] as const;
export type Lack = (typeof LACKS)[number];

/** The way past a running cell: a subshell, the control channel for what is urgent, or none. */
export type Way = 'subshell' | 'control' | 'queue';

export interface Attached {
  found: Way | Lack;
  /** The error of a package that is there but does not load. */
  fault?: string;
}

interface Evaluated {
  data?: Record<string, string>;
  ename?: string;
  evalue?: string;
}

export function isLack(found: string | null): found is Lack {
  return LACKS.includes(found as Lack);
}

/** Silent, so execution counts and history are untouched. */
export async function attach(kernel: Kernel.IKernelConnection, notebookPath: string): Promise<Attached> {
  const names = `{'path': __import__('urllib.parse').parse.unquote("${encodeURIComponent(notebookPath)}")}`;
  const wes = `(lambda n: __import__('builtins').exec(${JSON.stringify(ATTACH)}, n) or n['result'])(${names})`;
  const request = { code: '', silent: true, store_history: false, stop_on_error: false, user_expressions: { wes } };
  const { content } = await kernel.requestExecute(request).done;
  if (content.status.startsWith('abort')) {
    throw new Error('An error in an earlier cell cancelled the queue.');
  }
  const { data, ename, evalue = '' } = ((content.status === 'ok' && content.user_expressions?.wes) || {}) as Evaluated;
  if (ename && !(ename === 'ModuleNotFoundError' && evalue.includes("'jupyter_wes'"))) {
    return { found: 'broken', fault: `${ename}: ${evalue}` };
  }
  const [protocol, hasSubshells, usesControl] = data?.['text/plain']?.match(/\d+/g)?.map(Number) ?? [];
  if (protocol !== PROTOCOL) {
    return { found: protocol ? 'mismatched' : 'missing' };
  }
  return { found: hasSubshells ? 'subshell' : usesControl ? 'control' : 'queue' };
}
