/** Our subshell in a kernel. Its id is remembered, so reloads and other tabs reuse it instead of leaking one each. */
import { Kernel, KernelMessage } from '@jupyterlab/services';
import { KernelMemory } from './kernel-memory';

const subshells = new KernelMemory('jupyter-wes:subshells');

/** Marks a message for which the kernel publishes no status. */
export const QUIET = { jupyter_wes: true };

/** Sent by hand: the usual helpers need the kernel's info, which waits for a running cell. */
function control<T>(
  kernel: Kernel.IKernelConnection,
  msgType: 'create_subshell_request' | 'list_subshell_request'
): Promise<T> {
  const options = { msgType, channel: 'control', session: kernel.clientId, content: {}, metadata: QUIET };
  const message = KernelMessage.createMessage(
    options as KernelMessage.IOptions<KernelMessage.ICreateSubshellRequestMsg>
  );
  return new Promise((resolve, reject) => {
    const future = kernel.sendControlMessage(message, true);
    future.done.catch(reject);
    future.onReply = reply => {
      resolve(reply.content as T);
      setTimeout(() => future.dispose());
    };
  });
}

export function hadSubshell(kernel: Kernel.IKernelConnection): boolean {
  return subshells.get(kernel) !== null;
}

/** The remembered subshell, unless the kernel has restarted since. */
export async function findSubshell(kernel: Kernel.IKernelConnection): Promise<string | null> {
  const alive = await control<{ subshell_id?: string[] }>(kernel, 'list_subshell_request');
  return alive.subshell_id?.find(id => id === subshells.get(kernel)) ?? null;
}

export async function createSubshell(kernel: Kernel.IKernelConnection): Promise<string> {
  const { subshell_id } = await control<{ subshell_id: string }>(kernel, 'create_subshell_request');
  subshells.set(kernel, subshell_id);
  return subshell_id;
}
