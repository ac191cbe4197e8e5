// Paints a timeline. A bar is as tall as the share of its warp's lanes that go together.

import type { Timeline } from '../../api/types';
import type { Painter } from '../../lib/canvas';
import { clamp } from '../../lib/shape';

/** A track of this pitch has room for line numbers. */
const LABELLED = 16;
const THIN_TRACKS_HEIGHT = 62;

/** Where each warp's track begins, and then where the last one ends. The focused warp's is always labelled. */
export function edgesOf(nWarps: number, focused: number): number[] {
  const pitch = nWarps <= 3 ? LABELLED : clamp(Math.floor(THIN_TRACKS_HEIGHT / (nWarps - 1)), 2, 8);
  return Array.from({ length: nWarps + 1 }, (_, warp) => warp * pitch + (warp > focused ? LABELLED - pitch : 0));
}

export function painterOf(timeline: Timeline | undefined, width: number, edges: number[], focused: number): Painter {
  return (context, colour) => {
    const { tracks = [], times = [], barriers = [], duration = 1 } = timeline ?? {};
    const x = (time = duration): number => Math.round((width * time) / Math.max(1, duration));
    Object.assign(context, { font: '9.5px Inter, sans-serif', textAlign: 'center' });
    for (const { warp, lanes, lines, active } of tracks) {
      const [top = 0, bottom = 0] = edges.slice(warp, warp + 2);
      const full = bottom - top - Number(bottom - top > 2);
      context.fillStyle = colour('hover');
      context.fillRect(0, top, width, full);
      let start = 0;
      lines.forEach((line, sample) => {
        if (line === lines[sample + 1] && active[sample] === active[sample + 1]) return;
        const left = x(times[start]);
        const right = x(times[sample + 1]);
        start = sample + 1;
        if (line === null) return;
        const together = (active[sample] ?? 0) / lanes;
        const tall = Math.max(2, Math.round(full * together));
        const across = right - left - Number(right - left > 3);
        context.fillStyle = colour(together < 1 ? 'mark-warning' : 'mark');
        context.globalAlpha = together < 1 ? 0.25 : warp === focused ? 0.8 : 0.45 - 0.1 * (warp % 2);
        context.fillRect(left, top, across, full);
        context.globalAlpha = 1;
        if (together < 1) context.fillRect(left, top + full - tall, across, tall);
        context.fillStyle = colour('text');
        if (bottom - top >= LABELLED && across >= 6 * String(line).length + 3)
          context.fillText(String(line), (left + right) / 2, top + 11);
      });
    }
    context.fillStyle = colour('text');
    const room = width / barriers.length;
    for (const time of barriers)
      context.fillRect(x(time) - 1, 0, room > 12 ? 2 : 1, room > 4 ? (edges.at(-1) ?? 0) : 3);
  };
}
