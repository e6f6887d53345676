/** JSON that goes to or from a kernel in pieces. A websocket closes on a large message, and outputs have any size. */
import { keepNewest } from '../helpers';
import type { Piece } from '../kernel/protocol';

const PIECE_CHARACTERS = 1_000_000;
const PARCELS_KEPT = 4; // A question may be repeated, or given up half-way.

export class Parcels {
  private readonly parcels = new Map<string, string[]>();

  /** One piece of what `make` gives, which is called for the first. */
  send(parcel: string, index: number, make: () => object): { text: string; pieces: number } {
    const pieces = this.parcels.get(parcel) ?? (index ? null : inPieces(make()));
    if (!pieces) {
      throw new Error('The page was reloaded, so nothing was done. Try again.');
    }
    this.keep(parcel, pieces);
    return { text: pieces[index], pieces: pieces.length };
  }

  hold({ parcel, index, text }: Piece): void {
    const pieces = this.parcels.get(parcel) ?? [];
    pieces[index] = text;
    this.keep(parcel, pieces);
  }

  /** What the pieces that were held say, with this last one. */
  receive<Content>(last: Piece): Content {
    const pieces = this.parcels.get(last.parcel) ?? [];
    this.parcels.delete(last.parcel);
    return JSON.parse(pieces.join('') + last.text) as Content;
  }

  private keep(parcel: string, pieces: string[]): void {
    this.parcels.set(parcel, pieces);
    keepNewest(this.parcels, PARCELS_KEPT);
  }
}

/** In ASCII, so that no piece ends within a character. */
export function inPieces(value: object): string[] {
  const escape = (unit: string) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`;
  const text = JSON.stringify(value).replace(/[\u0080-\uffff]/g, escape);
  const count = Math.ceil(text.length / PIECE_CHARACTERS);
  return Array.from({ length: count }, (_, index) =>
    text.slice(index * PIECE_CHARACTERS, (index + 1) * PIECE_CHARACTERS)
  );
}
