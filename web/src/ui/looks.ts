// How the cells of a map look. Each look has a shape of its own, so that none depends on colour alone.

import type { Palette } from '../lib/canvas';

export interface Look {
  /** One of the theme’s colours by name, or a CSS colour function. */
  colour: string;
  shape?: 'solid' | 'hollow' | 'dot' | 'cross' | 'diamond' | 'bar';
}

export type Box = [x: number, y: number, width: number, height: number];

/** A cross marks trouble, which must show however small the cells are. */
const LEAST_CROSS = 4;

function paintCell(context: CanvasRenderingContext2D, palette: Palette, look: Look, [x, y, width, height]: Box): void {
  context.fillStyle = context.strokeStyle = look.colour.includes('(') ? look.colour : palette(look.colour);
  if (look.shape === 'hollow') return context.strokeRect(x + 0.5, y + 0.5, width - 1, height - 1);
  if (look.shape === 'dot') return context.fillRect(x + width / 3, y + height / 3, width / 3, height / 3);
  context.fillRect(x, y, width, height);
  if (look.shape !== 'cross' || Math.min(width, height) <= LEAST_CROSS) return;
  const middle = x + width / 2;
  const centre = y + height / 2;
  const arm = Math.min(width, height, 14) / 4;
  context.strokeStyle = palette('surface');
  context.stroke(
    new Path2D(`M${middle - arm} ${centre - arm}l${2 * arm} ${2 * arm}m0 ${-2 * arm}l${-2 * arm} ${2 * arm}`),
  );
}

export function paintCells(
  context: CanvasRenderingContext2D,
  palette: Palette,
  count: number,
  lookOf: (index: number) => Look,
  boxOf: (index: number) => Box,
): void {
  const crosses: number[] = [];
  for (let index = 0; index < count; index++) {
    const look = lookOf(index);
    if (look.shape === 'cross') crosses.push(index);
    else paintCell(context, palette, look, boxOf(index));
  }
  for (const index of crosses) {
    const [x, y, width, height] = boxOf(index);
    const across = Math.max(width, LEAST_CROSS);
    const down = Math.max(height, LEAST_CROSS);
    paintCell(context, palette, lookOf(index), [x - (across - width) / 2, y - (down - height) / 2, across, down]);
  }
}
