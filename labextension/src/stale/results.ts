/** Asks what a refresh did to the results. Only the page has the old outputs, so it sends them. */
import { messageOf } from '../helpers';
import type { Output } from '../kernel/protocol';
import type { Adviser, Rerun, ResultsDiff } from './protocol';

const MAX_CHARACTERS = 30_000_000;

export async function describeResults(adviser: Adviser, reruns: Rerun[], since: number): Promise<ResultsDiff> {
  try {
    return await adviser.ask('compare', { reruns: withinLimit(reruns), since });
  } catch (error) {
    return { summary: `The results could not be compared. ${messageOf(error)}`, html: '' };
  }
}

/** The largest cells are left with only their errors, and are then reported as not compared. */
function withinLimit(reruns: Rerun[]): Rerun[] {
  const errors = (outputs: Output[]) =>
    outputs.filter(output => output.output_type === 'error').map(output => ({ ...output, traceback: [] }));
  const sized = reruns.map(rerun => ({ rerun, size: JSON.stringify(rerun).length })).sort((a, b) => a.size - b.size);
  let room = MAX_CHARACTERS;
  return sized.map(({ rerun, size }) => {
    room -= size;
    return room >= 0 ? rerun : { id: rerun.id, before: errors(rerun.before), after: errors(rerun.after), is_cut: true };
  });
}
