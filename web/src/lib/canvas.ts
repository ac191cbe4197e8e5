// Canvases that stay sharp and follow the theme.

import type { Attachment } from 'svelte/attachments';
import { theme } from './preferences.svelte';

/** The value of one of the theme's colours, by its name without the dashes. */
export type Palette = (name: string) => string;
export type Painter = (context: CanvasRenderingContext2D, colour: Palette) => void;

const palettes: Record<string, Record<string, string>> = { light: {}, dark: {} };

/** Paints again whenever state that `paint` reads changes. Sizes are in CSS pixels. */
export function painted(width: number, height: number, paint: Painter): Attachment<HTMLCanvasElement> {
  return (canvas) => {
    const known = palettes[theme()] ?? {};
    const context = canvas.getContext('2d');
    if (!context || width <= 0 || height <= 0) return;
    Object.assign(canvas, {
      width: Math.round(width * devicePixelRatio),
      height: Math.round(height * devicePixelRatio),
    });
    Object.assign(canvas.style, { width: `${width}px`, height: `${height}px` });
    context.scale(devicePixelRatio, devicePixelRatio);
    paint(context, (name) => (known[name] ??= getComputedStyle(canvas).getPropertyValue(`--${name}`)));
  };
}

const ARROWS: Record<string, [number, number]> = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
};

/** The columns and rows by which an arrow key moves. */
export function arrowOf(event: KeyboardEvent): [number, number] | undefined {
  return event.altKey ? undefined : ARROWS[event.key];
}
